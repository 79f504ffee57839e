package labels

// Undecided is for labels of which some are not known. It returns such a key if the
// selector's answer hangs on it, and "" if the known labels settle the answer, which
// is then that of [Selector.Matches]. It does not allocate.
//
// Each alternative is judged alone, so "gpu or !gpu" hangs on gpu.
func (s Selector) Undecided(set Set, unknown func(key string) bool) string {
	if s.root == nil {
		return ""
	}
	_, key := s.root.judge(set, unknown)
	return key
}

// judge reports whether the clause may hold and, unless it surely does, the key that leaves that open.
func (c *clause) judge(set Set, unknown func(string) bool) (may bool, open string) {
	for i := range c.rules {
		switch r := &c.rules[i]; {
		case unknown(r.key):
			open = r.key
		case !r.matches(set):
			return false, ""
		}
	}
	for _, alternatives := range c.choices {
		may, key := alternatives.judge(set, unknown)
		if !may {
			return false, ""
		}
		if key != "" {
			open = key
		}
	}
	return true, open
}

func (c choice) judge(set Set, unknown func(string) bool) (may bool, open string) {
	for _, alternative := range c {
		switch possible, key := alternative.judge(set, unknown); {
		case possible && key == "":
			return true, ""
		case possible:
			may, open = true, key
		}
	}
	return may, open
}
