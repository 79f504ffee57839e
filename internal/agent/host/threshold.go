package host

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// maxSize is beyond any machine, and small enough to add up without overflow.
const maxSize = 1 << 53

var sizeForm = regexp.MustCompile(`^(\d+(?:\.\d+)?)([KMGT]?)B?$`)

// parseSize reads a number with an optional K, M, G or T, which are powers of 1024.
func parseSize(text string) (int64, error) {
	if parts := sizeForm.FindStringSubmatch(strings.ToUpper(text)); parts != nil {
		n, err := strconv.ParseFloat(parts[1], 64)
		n = math.Ldexp(n, 10*strings.Index(" KMGT", parts[2]))
		if err == nil && n <= maxSize {
			return int64(n), nil
		}
	}
	return 0, errors.New("write a number, alone or with K, M, G or T (powers of 1024, no i), such as 512M")
}

// Size is a number of bytes. A pointer to one is a flag value.
type Size int64

// Set reads a size that is not zero.
func (s *Size) Set(text string) error {
	n, err := parseSize(text)
	if err == nil && n == 0 {
		return errors.New("give a size above zero, or leave the flag out")
	}
	*s = Size(n)
	return err
}

// String returns the size in the largest unit that divides it.
func (s Size) String() string {
	units := []string{"", "K", "M", "G", "T"}
	for s != 0 && s%1024 == 0 && len(units) > 1 {
		s, units = s/1024, units[1:]
	}
	return strconv.FormatInt(int64(s), 10) + units[0]
}

// Type names the flag's value in help.
func (Size) Type() string { return "size" }

// Threshold is the least that should be free: an amount, or a share of the
// total. The zero Threshold is never crossed. A pointer to one is a flag value.
type Threshold struct {
	text    string
	amount  uint64
	percent float64
}

// Set reads a size or a percentage.
func (t *Threshold) Set(text string) error {
	if number, ok := strings.CutSuffix(text, "%"); ok {
		percent, err := strconv.ParseFloat(number, 64)
		if inRange := percent >= 0 && percent <= 100; err != nil || !inRange {
			return errors.New("write a percentage from 0% to 100%")
		}
		*t = Threshold{text: text, percent: percent}
		return nil
	}
	amount, err := parseSize(text)
	if err != nil {
		return errors.New(err.Error() + ", or a percentage")
	}
	*t = Threshold{text: text, amount: uint64(amount)}
	return nil
}

// String returns the threshold as it was typed.
func (t Threshold) String() string {
	if t.text == "" {
		return "0"
	}
	return t.text
}

// Type names the flag's value in help.
func (Threshold) Type() string { return "amount" }

func (t Threshold) crossedBy(s Supply) bool {
	return s.Total > 0 && (s.Free < t.amount || float64(s.Free)*100 < t.percent*float64(s.Total))
}
