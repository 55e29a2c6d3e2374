package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
)

const (
	livePrefix = "CANARYSYNC_LIVE_"
	awsPrefix  = livePrefix + "AWS_"
)

// settings are what the owner of the account lends to a run.
type settings struct {
	// region is the listeners', and so the stack's. nlbListener may be empty.
	region, listener, nlbListener string
	target                        netip.AddrPort
	priority                      int32
	// parameters are the template's, each as KEY=VALUE.
	parameters []string
}

// readSettings reports every variable that is missing or wrong.
func readSettings(getenv func(string) string) (settings, error) {
	var problems []error
	get := func(name string) string { return strings.TrimSpace(getenv(awsPrefix + name)) }
	need := func(name string, valid bool, what string) {
		switch {
		case valid:
		case get(name) == "":
			problems = append(problems, fmt.Errorf("%s%s is not set; give it %s", awsPrefix, name, what))
		default:
			problems = append(problems, fmt.Errorf("%s%s cannot be used; give it %s", awsPrefix, name, what))
		}
	}
	s := settings{listener: get("LISTENER_ARN"), nlbListener: get("NLB_LISTENER_ARN"), parameters: strings.Fields(get("PARAMETERS"))}

	s.region = listenerRegion(s.listener, "app")
	need("LISTENER_ARN", s.region != "", "the ARN of a listener of a spare Application Load Balancer")
	if s.nlbListener != "" {
		region := listenerRegion(s.nlbListener, "net")
		need("NLB_LISTENER_ARN", region != "" && region == cmp.Or(s.region, region), "the ARN of a TCP listener of a spare Network Load Balancer in the same region")
	}

	var err error
	s.target, err = netip.ParseAddrPort(get("TARGET"))
	need("TARGET", err == nil && s.target.Addr().Is4() && s.target.Port() != 0, "the private IPv4 address and port, as IP:PORT, of a server that answers GET / with 200")

	priority, err := strconv.ParseInt(cmp.Or(get("PRIORITY"), "49999"), 10, 32)
	s.priority = int32(priority)
	need("PRIORITY", err == nil && priority >= 1 && priority <= 50000, "a free rule priority from 1 to 50000")

	namesConsul := slices.ContainsFunc(s.parameters, func(p string) bool { return strings.HasPrefix(p, "ConsulAddress=") })
	malformed := slices.ContainsFunc(s.parameters, func(p string) bool { return !strings.Contains(p, "=") })
	need("PARAMETERS", namesConsul && !malformed, "the stack's parameters as KEY=VALUE with spaces between, ConsulAddress among them")

	if getenv("CONSUL_HTTP_ADDR") == "" {
		problems = append(problems, errors.New("CONSUL_HTTP_ADDR is not set; give it the stack's Consul as this machine reaches it"))
	}
	return s, errors.Join(problems...)
}

// listenerRegion is empty for anything but the ARN of a listener of that kind.
func listenerRegion(text, kind string) string {
	parsed, err := arn.Parse(text)
	if err != nil || !strings.HasPrefix(parsed.Resource, "listener/"+kind+"/") {
		return ""
	}
	return parsed.Region
}
