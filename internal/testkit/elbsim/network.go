package elbsim

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
)

// DefaultVPC is 10.0.0.0/16, of which subnets in zones a and b cover only 10.0.0.0/20. They also
// hold 2001:db8:0:0::/64 to 2001:db8:0:3::/64.
const DefaultVPC = "vpc-0a1b2c3d4e5f60718"

// Subnet is a subnet. A VPC exists once it has one.
type Subnet struct {
	ID         string
	VPC        string // default DefaultVPC
	Zone       string // default: the region's zone a
	IPv4, IPv6 netip.Prefix
}

// AddSubnet adds a subnet and returns its id.
func (s *Sim) AddSubnet(subnet Subnet) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	subnet.ID = "subnet-0" + s.newID()
	subnet.VPC = cmp.Or(subnet.VPC, DefaultVPC)
	subnet.Zone = cmp.Or(subnet.Zone, s.opts.Region+"a")
	s.subnets = append(s.subnets, subnet)
	return subnet.ID
}

func (s *Sim) addDefaultVPC() {
	for i, zone := range []string{"a", "b", "a", "b"} {
		s.AddSubnet(Subnet{
			Zone: s.opts.Region + zone,
			IPv4: netip.MustParsePrefix(fmt.Sprintf("10.0.%d.0/22", 4*i)),
			IPv6: netip.MustParsePrefix(fmt.Sprintf("2001:db8:0:%d::/64", i)),
		})
	}
}

// zonesOf is empty for a VPC that does not exist.
func (s *Sim) zonesOf(vpc string) []string {
	var zones []string
	for _, subnet := range s.subnets {
		if subnet.VPC == vpc && !slices.Contains(zones, subnet.Zone) {
			zones = append(zones, subnet.Zone)
		}
	}
	return zones
}

// zoneOf is empty for an address in none of the VPC's subnets.
func (s *Sim) zoneOf(vpc string, ip netip.Addr) string {
	for _, subnet := range s.subnets {
		if subnet.VPC == vpc && (subnet.IPv4.Contains(ip) || subnet.IPv6.Contains(ip)) {
			return subnet.Zone
		}
	}
	return ""
}

var sharedSpace = netip.MustParsePrefix("100.64.0.0/10")

// reachable reports whether an address outside the group's VPC may be a target. Every VPC counts
// as peered, which an IPv6 address needs.
func (s *Sim) reachable(ip netip.Addr) bool {
	if ip.Is4() {
		return ip.IsPrivate() || sharedSpace.Contains(ip)
	}
	return slices.ContainsFunc(s.subnets, func(subnet Subnet) bool { return subnet.IPv6.Contains(ip) })
}
