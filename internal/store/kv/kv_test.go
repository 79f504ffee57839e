package kv

import (
	"reflect"
	"strconv"
	"testing"
)

func TestBatchTakesAGroupWholeOrNotAtAll(t *testing.T) {
	var batch Batch
	for i := range MaxOps - 1 {
		batch.Add(Put(strconv.Itoa(i), 0, nil))
	}
	for name, group := range map[string][]Op{
		"too many":  {Put("a", 0, nil), Put("b", 0, nil)},
		"too large": {Put("a", 0, make([]byte, 384<<10))},
	} {
		if batch.Add(group...) || len(batch.Ops()) != MaxOps-1 {
			t.Fatalf("%s: the batch now has %d operations", name, len(batch.Ops()))
		}
	}
	if !batch.Add(Put("a", 0, nil)) {
		t.Error("a refused group used up room")
	}
}

func TestBatchRepeatsNoCheck(t *testing.T) {
	var batch Batch
	batch.Add(Unchanged("spec", 3), Remove("a", 1))
	batch.Add(Unchanged("spec", 3), Unchanged("spec", 4), Remove("b", 1))
	if want := []Op{Unchanged("spec", 3), Remove("a", 1), Unchanged("spec", 4), Remove("b", 1)}; !reflect.DeepEqual(batch.Ops(), want) {
		t.Errorf("got %+v, want %+v", batch.Ops(), want)
	}
}

func TestReplaceNeverWritesTheSameValue(t *testing.T) {
	stored := Entry{Key: "k", Value: []byte("v"), ModifyIndex: 5}
	for _, c := range []struct{ got, want Op }{
		{Replace(stored, []byte("v")), Op{Verb: CheckIndex, Key: "k", Index: 5}},
		{Replace(stored, []byte("w")), Op{Verb: CAS, Key: "k", Index: 5, Value: []byte("w")}},
		{Replace(Entry{Key: "k"}, nil), Op{Verb: CAS, Key: "k"}},
		{Unchanged("k", 0), Op{Verb: CheckNotExists, Key: "k"}},
	} {
		if !reflect.DeepEqual(c.got, c.want) {
			t.Errorf("got %+v, want %+v", c.got, c.want)
		}
	}
}
