package changelog

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func TestALogIsBoundedAndKeepsWhoBroughtEachRevision(t *testing.T) {
	log := kv.Entry{Key: keys.ChangeLog("rc/app")}
	const writes = 60
	for i := range kv.Index(writes) {
		r := Record{Author: Author{Cause: strings.Repeat("c", maxCauseBytes)}, Summary: strings.Repeat("é", 999), Objects: []string{"rc/app"}, Index: i + 1, Replaced: i}
		if i < revisionsKept {
			r.Revision = types.Revision(fmt.Sprint("r", i+1))
		}
		log.Value = Append(log, r)
	}
	records := Parse(log.Value)
	if len(log.Value) > setLogBytes || records[len(records)-1].Index != writes {
		t.Errorf("the log has %d bytes, and ends with %+v", len(log.Value), records[len(records)-1])
	}
	for i := range kv.Index(revisionsKept) {
		if _, ok := Brought(records, types.Revision(fmt.Sprint("r", i+1)), i+1); !ok {
			t.Errorf("the record of revision %d is gone", i+1)
		}
	}
}

func TestOnlyAnUnbrokenChainOfRecordsNamesAnAuthor(t *testing.T) {
	records := []Record{{Index: 10, Revision: "a"}, {Index: 11, Replaced: 10}, {Index: 13, Replaced: 12}}
	for _, c := range []struct {
		revision types.Revision
		index    kv.Index
		want     bool
	}{{"a", 10, true}, {"a", 11, true}, {"a", 12, false}, {"a", 13, false}, {"b", 10, false}, {"a", 0, false}} {
		if _, got := Brought(records, c.revision, c.index); got != c.want {
			t.Errorf("revision %s at index %d has an author: %v", c.revision, c.index, got)
		}
	}
}
