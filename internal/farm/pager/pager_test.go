package pager_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dsfarm/dsfarm/internal/base/metrics"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/farm/pager"
	"github.com/dsfarm/dsfarm/internal/fleet"
	"github.com/dsfarm/dsfarm/internal/spec/farmconfig"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
	"github.com/dsfarm/dsfarm/internal/testrig"
	"github.com/dsfarm/dsfarm/internal/view"
	"github.com/dsfarm/dsfarm/pkg/alerting"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// inbox is a sender that notes "+name" for a trigger and "-name" for a resolve.
type inbox struct {
	name string
	// answer, if set, decides each attempt.
	answer   func(context.Context, alerting.Alert) error
	attempts atomic.Int32

	mu  sync.Mutex
	got []string
	url string
}

func (i *inbox) Name() string { return i.name }

func (i *inbox) Send(ctx context.Context, alert alerting.Alert) error {
	i.attempts.Add(1)
	if i.answer != nil {
		if err := i.answer(ctx, alert); err != nil {
			return err
		}
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.got, i.url = append(i.got, map[bool]string{false: "+", true: "-"}[alert.Resolved]+alert.Name), alert.URL
	return nil
}

func (i *inbox) String() string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return strings.Join(i.got, " ")
}

func (i *inbox) wait(t *testing.T, want string) {
	t.Helper()
	testrig.EventuallyNil(t, i.name+" to get "+want, func() error {
		if got := i.String(); got != want {
			return errors.New("it got " + got)
		}
		return nil
	})
}

type forgetfulInbox struct{ *inbox }

func (forgetfulInbox) RepeatEvery() time.Duration { return 10 * time.Millisecond }

func quiet() *logrus.Logger {
	log := logrus.New()
	log.SetOutput(io.Discard)
	return log
}

// file returns a configuration that sends every alert to each sender.
func file(senders ...alerting.Sender) farmconfig.Config {
	config := farmconfig.Config{ExternalURL: "https://farm.example"}
	for _, sender := range senders {
		to := alertbook.Destination{ID: alertbook.DestinationID(sender.Name()), Name: sender.Name()}
		config.Senders, config.Routing.Default = append(config.Senders, farmconfig.Sender{Sender: sender, To: to}), append(config.Routing.Default, to)
	}
	return config
}

// office is a running courier. Its fence holds while there is no key "deposed".
type office struct {
	*testrig.Consul
	*pager.Courier
	t     *testing.T
	proxy *testrig.Proxy
	view  *view.View
}

func open(t *testing.T, senders ...alerting.Sender) *office {
	t.Helper()
	o := &office{Consul: testrig.StartConsul(t), t: t}
	o.proxy = testrig.StartProxy(t, o.Consul)
	client, err := consul.New(consul.Config{Address: o.proxy.Addr})
	if err != nil {
		t.Fatal(err)
	}
	o.view = view.New(view.Config{Client: client, Log: quiet(), Changed: func(*fleet.State, fleet.Changes) { o.Wake() }})
	o.Courier = pager.New(pager.Config{View: o.view, Client: client, Log: quiet(), Metrics: metrics.New(), RefusalPause: 10 * time.Millisecond}, file(senders...))
	var group sync.WaitGroup
	group.Go(func() { o.view.Run(t.Context()) })
	group.Go(func() { o.Run(t.Context(), kv.Unchanged("deposed", 0)) })
	t.Cleanup(group.Wait)
	return o
}

// firing stores alerts with these names, and resolves all others.
func (o *office) firing(names ...alertbook.Name) {
	o.t.Helper()
	logs := types.SetRef{Kind: types.DaemonSet, ID: "logs"}
	wish := alertbook.Wish{Owner: logs, Cluster: "c1", Now: time.Now()}
	for _, name := range names {
		wish.Conditions = append(wish.Conditions, alertbook.Condition{Name: name, Sets: []types.SetRef{logs}})
	}
	testrig.EventuallyNil(o.t, "the alerts to be stored", func() error {
		var ops []kv.Op
		o.view.Read(func(state *fleet.State) {
			for _, edit := range state.Alerts.Reconcile(wish) {
				ops = append(ops, edit.Op())
			}
		})
		_, err := o.view.Commit(o.t.Context(), ops...)
		return err
	})
}

func (o *office) waitStored(count int) {
	o.t.Helper()
	testrig.Eventually(o.t, "delivered alerts to be deleted", func() bool { return len(o.Keys(string(keys.Alerts))) == count })
}

func TestStuckSenderBlocksNoOtherAndMissesNothing(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	quick, stuck := &inbox{name: "quick"}, &inbox{name: "stuck", answer: func(ctx context.Context, _ alerting.Alert) error {
		select {
		case <-release:
		case <-ctx.Done():
		}
		return ctx.Err()
	}}
	o := open(t, stuck, quick)
	o.firing(alertbook.Contention)
	quick.wait(t, "+contention")
	o.firing()
	quick.wait(t, "+contention -contention")
	o.waitStored(1)

	close(release)
	stuck.wait(t, "+contention -contention")
	o.waitStored(0)
	if want := "https://farm.example/ds/logs"; quick.url != want {
		t.Errorf("the alert links to %q, want %q", quick.url, want)
	}
}

func TestAlertThatKeepsFailingHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	pager := &inbox{name: "pager", answer: func(_ context.Context, alert alerting.Alert) error {
		if alert.Name == string(alertbook.Contention) {
			return errors.New("try again")
		}
		return nil
	}}
	open(t, pager).firing(alertbook.Contention, alertbook.Overlap)
	pager.wait(t, "+overlap")
	testrig.Eventually(t, "another attempt", func() bool { return pager.attempts.Load() >= 3 })
}

func TestRefusedTriggerAndResolveAreTriedAgainAndHoldUpNoOther(t *testing.T) {
	t.Parallel()
	var refusing atomic.Bool
	pager := &inbox{name: "pager", answer: func(_ context.Context, alert alerting.Alert) error {
		if alert.Name == string(alertbook.Contention) && refusing.Load() {
			return &alerting.SendError{Permanent: true}
		}
		return nil
	}}
	refusing.Store(true)
	o := open(t, pager)
	o.firing(alertbook.Contention, alertbook.Overlap)
	pager.wait(t, "+overlap")
	refusing.Store(false)
	pager.wait(t, "+overlap +contention")

	refusing.Store(true)
	o.firing()
	pager.wait(t, "+overlap +contention -overlap")
	refusing.Store(false)
	pager.wait(t, "+overlap +contention -overlap -contention")
}

func TestSenderThatLeavesTheFileGetsOnlyItsResolves(t *testing.T) {
	t.Parallel()
	before, after := &inbox{name: "before"}, &inbox{name: "after"}
	o := open(t, before)
	o.firing(alertbook.Contention)
	before.wait(t, "+contention")
	o.Configure(file(after))
	after.wait(t, "+contention")
	o.firing(alertbook.Contention, alertbook.Overlap)
	after.wait(t, "+contention +overlap")
	o.firing(alertbook.Overlap)
	after.wait(t, "+contention +overlap -contention")
	before.wait(t, "+contention -contention")
}

func TestDeposedLeaderSendsNothing(t *testing.T) {
	t.Parallel()
	pager := &inbox{name: "pager"}
	o := open(t, pager)
	o.Put("deposed", "")
	var fenced atomic.Int32
	o.proxy.Set(testrig.Cut().When(func(r testrig.Request) bool {
		if strings.Contains(string(r.Body), "deposed") {
			fenced.Add(1)
		}
		return false
	}))
	o.firing(alertbook.Contention)
	testrig.Eventually(t, "three tries at the fence", func() bool { return fenced.Load() >= 3 })
	if got := pager.String(); got != "" {
		t.Fatalf("the pager got %s", got)
	}
	o.Delete("deposed")
	pager.wait(t, "+contention")
}

func TestReceiptThatCannotBeStoredCausesNoSecondSend(t *testing.T) {
	t.Parallel()
	pager := &inbox{name: "pager"}
	o := open(t, pager)
	o.proxy.Set(testrig.Status(500).Times(3).When(func(r testrig.Request) bool {
		return strings.Contains(string(r.Body), "deposed") && strings.Contains(string(r.Body), `"cas"`)
	}))
	o.firing(alertbook.Contention)
	testrig.Eventually(t, "three lost receipts", func() bool { return o.proxy.Stats().Faulted == 3 })
	o.firing()
	o.waitStored(0)
	pager.wait(t, "+contention -contention")
}

func TestOnlyARepeaterHearsOfAFiringAlertAgain(t *testing.T) {
	t.Parallel()
	once, again := &inbox{name: "once"}, &inbox{name: "again"}
	o := open(t, once, forgetfulInbox{again})
	o.firing(alertbook.Contention)
	testrig.Eventually(t, "two repeats", func() bool {
		o.Wake()
		return again.attempts.Load() >= 3
	})
	o.firing()
	o.waitStored(0)
	once.wait(t, "+contention -contention")
	if got := strings.Fields(again.String()); slices.Index(got, "-contention") != len(got)-1 {
		t.Errorf("the resolve must be last, got %v", got)
	}
}

func TestDirectAlertIsSentOnceEachTimeAndHonoursRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		healthy, throttled := &inbox{name: "healthy"}, &inbox{name: "throttled"}
		throttled.answer = func(context.Context, alerting.Alert) error {
			if throttled.attempts.Load() == 1 {
				return &alerting.SendError{RetryAfter: 100 * time.Second}
			}
			return nil
		}
		direct := pager.New(pager.Config{Log: quiet(), Metrics: metrics.New()}, file(throttled, healthy)).Direct()
		go direct.Run(t.Context())
		synctest.Wait()

		for range 3 {
			direct.Set(alerting.Alert{Name: "x"})
			time.Sleep(45 * time.Second)
		}
		time.Sleep(time.Hour)
		direct.Set(alerting.Alert{Name: "x", Resolved: true})
		time.Sleep(time.Hour)
		if healthy.String() != "+x +x +x -x" || throttled.String() != "+x -x" {
			t.Errorf("the healthy sender got %q, and the throttled one %q", healthy, throttled)
		}
	})
}

func TestRefusalsAreSpacedOutAndAGapIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refusing := &inbox{name: "refusing", answer: func(context.Context, alerting.Alert) error { return &alerting.SendError{Permanent: true} }}
		slack := &inbox{name: "slack"}
		config := file(refusing, slack)
		config.Senders[1].Gap = time.Second
		direct := pager.New(pager.Config{Log: quiet(), Metrics: metrics.New()}, config).Direct()
		go direct.Run(t.Context())
		for range 35 {
			direct.Set(alerting.Alert{Name: "x"})
			time.Sleep(100 * time.Millisecond)
		}
		if got := slack.attempts.Load(); got != 4 {
			t.Errorf("%d messages in 3.5 s, want 4", got)
		}
		time.Sleep(time.Hour)
		before := refusing.attempts.Load()
		time.Sleep(time.Hour)
		if got := refusing.attempts.Load() - before; got != 20 {
			t.Errorf("%d attempts in the second hour, want one every three minutes", got)
		}
	})
}
