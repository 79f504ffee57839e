package events

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/pkg/types"
)

func TestHistoryIsOneReadableLineAnEvent(t *testing.T) {
	at := time.Date(2030, 1, 2, 3, 4, 5, 6_000_007, time.FixedZone("", 3600))
	got := Append([]byte("junk\n{}\n"), Event{Time: at, Type: "scheduled", Message: "a>1\nb", Nodes: []types.NodeName{"web1"}})
	if want := `{"time":"2030-01-02T02:04:05.006Z","type":"scheduled","message":"a>1\nb","nodes":["web1"]}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestHistoryKeepsTheLatest(t *testing.T) {
	var history []byte
	for i := range Kept + 5 {
		history = Append(history, Event{Type: strconv.Itoa(i)})
	}
	if all := Parse(history); len(all) != Kept || all[0].Type != "5" || all[Kept-1].Type != strconv.Itoa(Kept+4) {
		t.Errorf("got %+v", all)
	}
}

func TestHistoryOfHugeEventsFitsBesideAStatus(t *testing.T) {
	huge := Event{Type: "old", Message: strings.Repeat("\x01é", 5000), Nodes: slices.Repeat([]types.NodeName{types.NodeName(strings.Repeat("n", 253))}, 50)}
	history := Append(nil, slices.Repeat([]Event{huge}, Kept)...)
	huge.Type = "new"
	history = Append(history, huge)
	if len(history) > kv.MaxValueBytes/2 {
		t.Errorf("the history has %d bytes", len(history))
	}
	all := Parse(history)
	if last := all[len(all)-1]; last.Type != "new" || len(last.Nodes) != MaxNodes || len(last.Message) > maxMessageBytes || strings.ContainsRune(last.Message, utf8.RuneError) {
		t.Errorf("the last event is %+v", last)
	}
}
