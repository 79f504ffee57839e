package selflabel

import (
	"fmt"
	"slices"

	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/nodeinfo"
)

const (
	// readsToBelieve is how many reads in a row must lack a service for it to be gone.
	// A Consul agent that has just started may not have its services yet.
	readsToBelieve = 4
	// maxNameBytes is the longest name that a selector can hold.
	maxNameBytes = 63
	// anyOther stands for all the services that have never been listed.
	anyOther = ""
)

var errTooMany = fmt.Errorf("the Consul agent has more than %d services", nodeinfo.MaxServiceLabels)

// absences counts, by service, the reads in a row that have shown it to be absent.
type absences map[string]int

// labelled returns the names, in order, of the services that become labels.
func labelled(listed []consul.Service) (names []string) {
	for _, service := range listed {
		if _, ofPod := service.Meta[consul.PodServiceMeta]; !ofPod && len(service.Name) <= maxNameBytes {
			names = append(names, service.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// withServices takes one read. A new service counts at once. A list leaves out what
// the token may not read, so an absence counts only if confirm vouches for it; after
// its first failure, which is returned, no other does.
func (k Known) withServices(listed []consul.Service, before absences, confirm func(name string) error) (Known, absences, error) {
	names, now := labelled(listed), absences{}
	var err error
	gone := func(name string) bool {
		// A pod's instance shows that the token can read that name.
		if err == nil && !slices.ContainsFunc(listed, func(s consul.Service) bool { return s.Name == name }) {
			err = confirm(name)
		}
		if err == nil {
			now[name] = before[name] + 1
		}
		return now[name] >= readsToBelieve
	}
	for _, name := range k.Services {
		if !slices.Contains(names, name) && !gone(name) {
			names = append(names, name)
		}
	}
	if len(names) > nodeinfo.MaxServiceLabels {
		return k.withOnly(names), now, errTooMany
	}
	slices.Sort(names)
	k.Services, k.AllServices = names, k.AllServices || gone(anyOther)
	return k, now, err
}

// withOnly takes no new service, and so no longer knows them all.
func (k Known) withOnly(names []string) Known {
	k.Services = slices.DeleteFunc(slices.Clone(k.Services), func(name string) bool { return !slices.Contains(names, name) })
	k.AllServices = false
	return k
}
