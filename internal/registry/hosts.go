package registry

import (
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// Hosts lists registries. It is the value of a flag that may be repeated.
type Hosts []string

// Set adds a host, or several with commas between them.
func (h *Hosts) Set(text string) error {
	for host := range strings.SplitSeq(text, ",") {
		host = strings.TrimSpace(host)
		if u, err := url.Parse("//" + host); err != nil || u.Host != host || u.Hostname() == "" {
			return errors.New("write the registry as it starts an image's name, such as registry.example:5000")
		}
		*h = append(*h, host)
	}
	return nil
}

func (h Hosts) String() string { return strings.Join(h, ",") }

// Type names the flag's value in help.
func (Hosts) Type() string { return "host" }

// allow reports whether a host, with its port if it has one, is listed or on loopback.
func (h Hosts) allow(host string) bool {
	bare := (&url.URL{Host: host}).Hostname()
	address, _ := netip.ParseAddr(bare) // A name is no loopback address.
	return bare == "localhost" || address.IsLoopback() ||
		slices.ContainsFunc(h, func(listed string) bool { return strings.EqualFold(listed, host) })
}
