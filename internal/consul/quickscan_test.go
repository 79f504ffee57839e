package consul

import (
	"reflect"
	"testing"

	"github.com/dsfarm/dsfarm/internal/testrig"
)

const serverList = `[{"LockIndex":0,"Key":"p/a","Flags":0,"Value":"MQ==","CreateIndex":5,"ModifyIndex":7},` +
	`{"LockIndex":1,"Key":"p/b","Flags":3,"Value":null,"Session":"s","CreateIndex":8,"ModifyIndex":9}]`

func FuzzQuickScanAgreesWithTheLexer(f *testing.F) {
	f.Add([]byte(serverList))
	f.Add([]byte(serverList[:len(serverList)-1]))
	f.Add([]byte(`[{"LockIndex":0,"Key":"a\"b","Flags":0,"Value":"","CreateIndex":5,"ModifyIndex":7}]`))
	f.Fuzz(func(t *testing.T, body []byte) {
		quick, ok := quickScan(body, "p/", nil)
		if !ok {
			return
		}
		var slow Listing
		if err := slow.lex(body, "p/"); err != nil || !reflect.DeepEqual(quick, slow.items) {
			t.Errorf("the quick scan gives %+v, and the lexer %+v, %v", quick, slow.items, err)
		}
	})
}

// A server in memory indents its replies, so only one on disk shows this.
func TestQuickScanTakesARealServersList(t *testing.T) {
	t.Parallel()
	server := testrig.StartConsul(t, testrig.OnDisk())
	server.Put("t/a", "1")
	server.Put("t/b", "")
	client, err := New(Config{Address: server.Addr})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	list, err := client.List(t.Context(), "t/", Wait{})
	if err != nil {
		t.Fatal(err)
	}
	if items, ok := quickScan(list.buffer.Bytes(), "", nil); !ok || len(items) != 2 {
		t.Errorf("the quick scan gives %+v, %t for %s", items, ok, list.buffer)
	}
}
