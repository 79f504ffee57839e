package secrets

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAStoreKeepsWhatIsInUseAndTheLatest(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pod.json")
	store := NewStore(path)
	nth := func(n int) Values { return Values{"key": fmt.Appendf(nil, "<\xff%02d>", n)} }
	applied, err := store.Keep(nth(0))
	must(t, err)
	for n := 1; n <= maxEditions; n++ {
		_, err := store.Keep(nth(n), applied)
		must(t, err)
	}

	store = NewStore(path)
	must(t, store.Load())
	if !store.Values(applied).Equal(nth(0)) {
		t.Errorf("the edition in use is %q", store.Values(applied))
	}
	if got := store.Mask().Hide("<\xff00> <\xff01> <\xff02>"); got != "*** <\xff01> ***" {
		t.Errorf("the mask gives %q", got)
	}
	if again, err := store.Keep(nth(0)); again != applied || err != nil {
		t.Errorf("the same values went from edition %s to %s, %v", applied, again, err)
	}
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
	must(t, store.Delete())
	if _, err := os.Stat(path); err == nil || store.Values(applied) != nil {
		t.Error("something is left after Delete")
	}
}

func TestADamagedStoreIsEmptyAndQuotesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pod.json")
	must(t, os.WriteFile(path, []byte(`[{"name": "A", "values": {"key": 31337}}]`), 0o600))
	store := NewStore(path)
	if err := store.Load(); err == nil || strings.Contains(err.Error(), "31337") || store.Values("A") != nil {
		t.Errorf("the error is %v, and it holds %q", err, store.Values("A"))
	}
}
