package services

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/netip"
	"strings"
	"sync"

	"github.com/dsfarm/dsfarm/internal/agent/pods"
	"github.com/dsfarm/dsfarm/internal/consul"
	"github.com/dsfarm/dsfarm/internal/store/keys"
	"github.com/dsfarm/dsfarm/pkg/types"
)

// nodeMeta is the meta key for the name of a service's node, which need not be Consul's name for it.
const nodeMeta = "dsfarm_node"

// owner starts the id of each of a node's services. Other nodes and other fleets
// may share its Consul agent. No name holds a colon or an @.
type owner string

func newOwner(prefix keys.Prefix, node types.NodeName) owner {
	if prefix == "" {
		return owner(fmt.Sprintf("dsfarm:%s:", node))
	}
	sum := sha256.Sum256([]byte(prefix))
	return owner(fmt.Sprintf("dsfarm:%s@%x:", node, sum[:4]))
}

func (o owner) owns(s consul.Service) bool {
	return strings.HasPrefix(s.ID, string(o)) && podOf(s) != ""
}

func podOf(s consul.Service) types.PodID { return types.PodID(s.Meta[consul.PodServiceMeta]) }

// instance is a service as Consul should have it.
type instance struct {
	service consul.Service
	passing bool
}

// wanted returns the pods' services. It asks for the node's address only if one needs it.
func (o owner) wanted(node types.NodeName, running []pods.Status, nodeAddress func() netip.Addr) (all []instance) {
	nodeAddress = sync.OnceValue(nodeAddress)
	for _, pod := range running {
		for _, s := range pod.Offer.Services {
			service := consul.Service{
				ID: fmt.Sprintf("%s%s:%s:%d", o, pod.ID, s.Name, s.Port), Name: s.Name, Port: s.Port, Tags: s.Tags,
				Meta: map[string]string{consul.PodServiceMeta: string(pod.ID), nodeMeta: string(node)},
			}
			maps.Copy(service.Meta, s.Meta)
			address := pod.Offer.Address
			if !address.IsValid() {
				address = nodeAddress()
			}
			if address.IsValid() {
				service.Address = address.String()
			}
			all = append(all, instance{service, pod.Offer.Passing})
		}
	}
	return all
}

// unknownPods returns those whose services are to be left as they are.
func unknownPods(running []pods.Status) (ids []types.PodID) {
	for _, pod := range running {
		if pod.Offer.Unknown {
			ids = append(ids, pod.ID)
		}
	}
	return ids
}
