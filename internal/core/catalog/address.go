package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"canarysync/internal/core/lb"
	"canarysync/internal/route"
)

// Targets maps a pool to the targets of one group, and names the instances that cannot be one.
// Where instances share a target, the best one stands for it.
func (p Pool) Targets(c route.Consul, accepts lb.Accepts) (targets map[lb.Target]Candidate, skipped []string) {
	targets = make(map[lb.Target]Candidate, len(p.Candidates))
	for _, candidate := range p.Candidates {
		target, err := targetOf(c, accepts, candidate.Instance)
		if err != nil {
			skipped = append(skipped, fmt.Sprintf("instance %q is skipped: %v", candidate.Name(), err))
			continue
		}
		if earlier, ok := targets[target]; !ok || candidate.Standing < earlier.Standing {
			targets[target] = candidate
		}
	}
	slices.Sort(skipped)
	return targets, skipped
}

func targetOf(c route.Consul, accepts lb.Accepts, i *Instance) (lb.Target, error) {
	texts, port := addresses(c.Address, accepts.Addressing, i)
	id, err := firstUsable(texts, accepts.Addressing)
	if err != nil {
		return lb.Target{}, fmt.Errorf("%w; register a usable one, or change consul.address (now %s)", err, cmp.Or(c.Address, "auto"))
	}
	port = cmp.Or(accepts.FixedPort, route.Or(c.Port, 0), port, i.Port)
	switch {
	case port == 0:
		return lb.Target{}, errors.New("it has no port; register one, or set consul.port")
	case accepts.OnlyPort == 0:
		return lb.Target{ID: id, Port: port}, nil
	case accepts.OnlyPort != port:
		return lb.Target{}, fmt.Errorf("it listens on port %d, and the load balancer sends only to %d; move it, or set consul.port", port, accepts.OnlyPort)
	}
	return lb.Target{ID: id}, nil
}

// addresses returns the texts that may hold the address, best first, and a port if they bring one.
func addresses(form string, addressing lb.Addressing, i *Instance) ([]string, int) {
	kind, key, _ := strings.Cut(form, ":")
	switch kind {
	case "service":
		return []string{i.Address}, 0
	case "node":
		return []string{i.NodeAddress}, 0
	case "node_name":
		return []string{i.Node}, 0
	case "tagged":
		return []string{i.Tagged[key].Address}, i.Tagged[key].Port
	case "meta":
		return []string{i.Meta[key]}, 0
	case "node_meta":
		return []string{i.NodeMeta[key]}, 0
	}
	switch {
	case addressing == lb.InstanceID:
		return []string{i.NodeMeta["instance-id"], i.Node}, 0
	case i.Address != "":
		// A service with an address of its own may not be on its node, so there is no falling back.
		return []string{i.Address}, 0
	case strings.HasPrefix(strings.ToLower(i.Node), "ip-"):
		return []string{i.Node, i.NodeAddress}, 0
	}
	return []string{i.NodeAddress}, 0
}

func firstUsable(texts []string, addressing lb.Addressing) (id string, err error) {
	for _, text := range texts {
		if id, err = usable(strings.TrimSpace(text), addressing); err == nil {
			break
		}
	}
	return id, err
}

var (
	ec2Name    = regexp.MustCompile(`(?i)^ip-(\d{1,3})-(\d{1,3})-(\d{1,3})-(\d{1,3})(?:\.|$)`)
	instanceID = regexp.MustCompile(`(?i)^(i-(?:[0-9a-f]{17}|[0-9a-f]{8}))(?:\.|$)`)
)

func usable(text string, addressing lb.Addressing) (string, error) {
	if text == "" {
		return "", errors.New("it has no address")
	}
	if addressing == lb.InstanceID {
		if m := instanceID.FindStringSubmatch(text); m != nil {
			return strings.ToLower(m[1]), nil
		}
		return "", fmt.Errorf("its address %q is not an EC2 instance ID", text)
	}
	ip, err := netip.ParseAddr(strings.Trim(text, "[]"))
	if err != nil {
		if m := ec2Name.FindStringSubmatch(text); m != nil {
			ip, err = netip.ParseAddr(strings.Join(m[1:], "."))
		}
	}
	ip = ip.Unmap()
	switch {
	case err != nil:
		return "", fmt.Errorf("its address %q is neither an IP address nor an EC2 name", text)
	case !ip.IsGlobalUnicast() || ip.Zone() != "":
		return "", fmt.Errorf("its address %q cannot be reached from a load balancer", text)
	case ip.Is6() != (addressing == lb.IPv6):
		return "", fmt.Errorf("its address %q is not %s, as the group's must be", text, addressing)
	}
	return ip.String(), nil
}
