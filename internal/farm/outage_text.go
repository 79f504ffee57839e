package farm

import (
	"errors"
	"fmt"

	"github.com/dsfarm/dsfarm/internal/base/words"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/alertbook"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/pkg/alerting"
)

// outage is what a farm that cannot use Consul still knows.
type outage struct {
	farm, address string
	err           error
	// others are the other farms that ran when it last read Consul, if it ever has.
	others  []string
	hasRead bool
	prefix  keys.Prefix
}

// condition claims no more than the farm knows. It is critical even if others
// ran: when all farms are cut off, each of them last saw the others running.
func (o outage) condition() alertbook.Condition {
	if errors.Is(o.err, errPanic) {
		return alertbook.Condition{
			Name:        alertbook.ConsulUnreachable,
			Summary:     fmt.Sprintf("dsfarm farm %s has a bug that stops it serving a set", o.farm),
			Description: fmt.Sprintf("Farm %s: %s. Pods keep running, and only that set is affected. The farm's log has the stack.", o.farm, o.err),
		}
	}
	trouble, advice := "cannot use Consul", "Check Consul, and the network between it and the farm."
	if errors.Is(o.err, consul.ErrDenied) {
		trouble, advice = "is denied permission by Consul", "Check the farm's token and its ACL policy."
	}
	brief, full := o.aboutOthers()
	return alertbook.Condition{
		Name:    alertbook.ConsulUnreachable,
		Summary: fmt.Sprintf("dsfarm farm %s %s at %s, and %s", o.farm, trouble, o.address, brief),
		Description: fmt.Sprintf("Farm %s: %s. Pods keep running. %s %s To see which farms serve, run 'dsfarm doctor' against another Consul agent.",
			o.farm, o.err, full, advice),
		Remedies: []alerting.Remedy{{Purpose: "check Consul and the farms from where you are", Command: o.prefix.Command("doctor")}},
	}
}

func (o outage) aboutOthers() (brief, full string) {
	others := words.Some(o.others)
	switch {
	case len(o.others) > 0:
		return fmt.Sprintf("cannot tell whether the other farms (%s) still serve", others),
			fmt.Sprintf("When it last read Consul, other farms were running: %s. They take over its sets once its session ends, "+
				"unless they have the same trouble, in which case no farm serves.", others)
	case o.hasRead:
		return "was the only farm", "When it last read Consul it was the only farm, so nothing is scheduled or removed unless another has started since."
	default:
		return "knows of no other farm", "It has not read Consul since it started, so it serves no set and cannot tell whether other farms do."
	}
}
