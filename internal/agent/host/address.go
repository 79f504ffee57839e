package host

import (
	"net/netip"

	k8snet "k8s.io/apimachinery/pkg/util/net"
)

// MainAddress returns the address that the kubelet would choose: that of the
// interface with the default route. It is zero if there is none.
func MainAddress() netip.Addr {
	ip, _ := k8snet.ChooseHostInterface() // Only a pod that looks it up has to know.
	address, _ := netip.AddrFromSlice(ip)
	return address.Unmap()
}
