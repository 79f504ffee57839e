package admin

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dsfarm/dsfarm/internal/base/pace"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/changelog"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/internal/store/kv"
)

// recordPatience bounds the recording of a change, which an interrupt does not stop.
const recordPatience = 10 * time.Second

// author returns who runs this process.
func author(cause string) changelog.Author {
	a := changelog.Author{User: strconv.Itoa(os.Getuid()), Cause: cause}
	if account, err := user.Current(); err == nil { // a container's user often has no name
		a.User = account.Username
	}
	a.Host, _ = os.Hostname() // a record with no host is still of use
	return a
}

// record notes who made the changes of a draft that were written. It follows them, so
// that it can name the index of each spec, and so that it never stands in their way.
func (o Operator) record(ctx context.Context, d *draft, done receipt) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordPatience)
	defer cancel()
	logs := records(changelog.Record{Time: time.Now(), Author: author(o.Cause), Command: o.Command}, d, done)
	retry := pace.Backoff{Min: 20 * time.Millisecond, Max: time.Second}
	for len(logs) > 0 {
		err := o.appendRecords(ctx, logs)
		if consul.IsConflict(err) {
			err = retry.Wait(ctx)
		}
		if err != nil {
			d.warnf("the change was made, but who made it could not be recorded under %s: %v", o.Client.Prefix().Full(string(keys.Changes)), err)
			return
		}
	}
}

// records returns what to add to each log. Objects that changed alike share a record.
func records(stamp changelog.Record, d *draft, done receipt) map[string][]changelog.Record {
	logs := map[string][]changelog.Record{}
	for i, change := range d.Changes {
		if !done.written[i] {
			continue
		}
		r, key := stamp, keys.ChangeLog(change.Object)
		r.Summary, r.Objects, r.Revision = change.summary(), []string{change.Object}, change.brings
		if at := slices.IndexFunc(d.writes[i], writesSpec); at >= 0 {
			r.Index, r.Replaced = done.indexes[d.writes[i][at].Key], d.writes[i][at].Index
		}
		alike := slices.IndexFunc(logs[key], func(other changelog.Record) bool { return other.Summary == r.Summary })
		if alike < 0 {
			logs[key] = append(logs[key], r)
		} else if !slices.Contains(logs[key][alike].Objects, change.Object) {
			logs[key][alike].Objects = append(logs[key][alike].Objects, change.Object)
		}
	}
	return logs
}

func writesSpec(op kv.Op) bool {
	_, isSpec := keys.ParseSet(op.Key)
	return isSpec && op.Verb == kv.CAS
}

// appendRecords takes the logs that it has written out of the map.
func (o Operator) appendRecords(ctx context.Context, logs map[string][]changelog.Record) error {
	names := slices.Sorted(maps.Keys(logs))
	groups := make([][]kv.Op, len(names))
	var pool errgroup.Group
	pool.SetLimit(writers)
	for i, key := range names {
		pool.Go(func() error {
			log, err := o.Client.Get(ctx, key)
			log.Key = key
			groups[i] = []kv.Op{kv.Replace(log, changelog.Append(log, logs[key]...))}
			return err
		})
	}
	if err := pool.Wait(); err != nil {
		return err
	}
	done, err := o.write(ctx, groups)
	for i, key := range names {
		if done.written[i] {
			delete(logs, key)
		}
	}
	return err
}

func (c Change) summary() string {
	var parts []string
	if c.Result != Updated || len(c.Fields) == 0 {
		parts = append(parts, string(c.Result))
	}
	for _, f := range c.Fields {
		switch {
		case f.To == nil:
			parts = append(parts, f.Name+" removed")
		case f.From != nil:
			parts = append(parts, fmt.Sprintf("%s %s -> %s", f.Name, *f.From, *f.To))
		case *f.To == "":
			parts = append(parts, f.Name)
		default:
			parts = append(parts, f.Name+"="+*f.To)
		}
	}
	return strings.Join(parts, ", ")
}
