package elbsim

import (
	"cmp"
	"slices"
	"strconv"
	"time"
)

type groupXML struct {
	ARN             string `xml:"TargetGroupArn"`
	Name            string `xml:"TargetGroupName"`
	Protocol        string `xml:",omitempty"`
	ProtocolVersion string `xml:",omitempty"`
	Port            int    `xml:",omitempty"`
	VPC             string `xml:"VpcId,omitempty"`
	TargetType      string
	IPAddressType   string   `xml:"IpAddressType"`
	LoadBalancers   []string `xml:"LoadBalancerArns>member"`
	healthCheckXML
}

type healthCheckXML struct {
	Enabled            *bool   `xml:"HealthCheckEnabled"`
	CheckProtocol      *string `xml:"HealthCheckProtocol"`
	CheckPort          *string `xml:"HealthCheckPort"`
	Path               *string `xml:"HealthCheckPath"`
	Interval           *int    `xml:"HealthCheckIntervalSeconds"`
	Timeout            *int    `xml:"HealthCheckTimeoutSeconds"`
	HealthyThreshold   *int    `xml:"HealthyThresholdCount"`
	UnhealthyThreshold *int    `xml:"UnhealthyThresholdCount"`
	HTTPCode           *string `xml:"Matcher>HttpCode"`
	GRPCCode           *string `xml:"Matcher>GrpcCode"`
}

// check refuses a field that was sent empty, which would otherwise pass for one left out.
func (x healthCheckXML) check() error {
	if sentZero(x.CheckProtocol, x.CheckPort, x.Path, x.HTTPCode, x.GRPCCode) ||
		sentZero(x.Interval, x.Timeout, x.HealthyThreshold, x.UnhealthyThreshold) {
		return invalid("A health check setting cannot be empty or 0")
	}
	return nil
}

func (x healthCheckXML) apply(h *HealthCheck) {
	if x.Enabled != nil {
		h.Disabled = !*x.Enabled
	}
	if valueOr(x.CheckProtocol, "") == "TCP" {
		h.Path, h.HTTPCode = "", ""
	}
	h.Protocol, h.Port, h.Path = valueOr(x.CheckProtocol, h.Protocol), valueOr(x.CheckPort, h.Port), valueOr(x.Path, h.Path)
	h.Interval, h.Timeout = valueOr(x.Interval, h.Interval), valueOr(x.Timeout, h.Timeout)
	h.HealthyThreshold = valueOr(x.HealthyThreshold, h.HealthyThreshold)
	h.UnhealthyThreshold = valueOr(x.UnhealthyThreshold, h.UnhealthyThreshold)
	h.HTTPCode, h.GRPCCode = valueOr(x.HTTPCode, h.HTTPCode), valueOr(x.GRPCCode, h.GRPCCode)
}

func sentZero[T comparable](fields ...*T) bool {
	var zero T
	return slices.ContainsFunc(fields, func(p *T) bool { return p != nil && *p == zero })
}

func valueOr[T any](p *T, absent T) T {
	if p == nil {
		return absent
	}
	return *p
}

func unlessEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func (g *group) xml(t time.Time) groupXML {
	spec := g.spec.at(t)
	h := spec.HealthCheck
	x := groupXML{
		ARN: g.arn, Name: spec.Name, Protocol: spec.Protocol, ProtocolVersion: spec.ProtocolVersion, Port: spec.Port,
		VPC: spec.VPC, TargetType: spec.TargetType, IPAddressType: spec.IPAddressType,
		healthCheckXML: healthCheckXML{
			Enabled: new(!h.Disabled), CheckProtocol: unlessEmpty(h.Protocol), CheckPort: unlessEmpty(h.Port), Path: unlessEmpty(h.Path),
			Interval: &h.Interval, Timeout: &h.Timeout, HealthyThreshold: &h.HealthyThreshold, UnhealthyThreshold: &h.UnhealthyThreshold,
			HTTPCode: unlessEmpty(h.HTTPCode), GRPCCode: unlessEmpty(h.GRPCCode),
		},
	}
	if b := g.balancer.at(t); b != nil {
		x.LoadBalancers = []string{b.ARN}
	}
	return x
}

type groupsOutput struct {
	Groups     []groupXML `xml:"TargetGroups>member"`
	NextMarker string     `xml:",omitempty"`
}

func (o groupsOutput) created() string { return o.Groups[0].ARN }

type groupsInput struct {
	LoadBalancer string   `xml:"LoadBalancerArn"`
	ARNs         []string `xml:"TargetGroupArns>member"`
	Names        []string `xml:"Names>member"`
	paging
}

func (s *Sim) describeTargetGroups(m moment, in groupsInput) (any, error) {
	if err := checkSelectors(false, in.LoadBalancer, in.ARNs, in.Names); err != nil {
		return nil, err
	}
	found, err := s.selectGroups(m.now, in)
	if err != nil {
		return nil, err
	}
	var out groupsOutput
	found, out.NextMarker, err = pageOf(s, found, in.paging)
	for _, g := range found {
		out.Groups = append(out.Groups, g.xml(m.now))
	}
	return out, err
}

func (s *Sim) selectGroups(t time.Time, in groupsInput) ([]*group, error) {
	switch {
	case len(in.ARNs) > 0:
		return each(in.ARNs, func(arn string) (*group, error) {
			g, _, err := s.group(t, arn)
			return g, err
		})
	case len(in.Names) > 0:
		return each(in.Names, func(name string) (*group, error) {
			if g := s.groupNamed(t, name); g != nil {
				return g, nil
			}
			return nil, refuse("TargetGroupNotFound", "One or more target groups not found")
		})
	case in.LoadBalancer != "":
		b, err := s.balancer(in.LoadBalancer)
		return slices.DeleteFunc(slices.Clone(s.groups.all), func(g *group) bool { return g.balancer.at(t) != b }), err
	}
	return slices.DeleteFunc(slices.Clone(s.groups.all), func(g *group) bool { return g.spec.at(t) == nil }), nil
}

type createGroupInput struct {
	NewName string `xml:"Name"`
	Tags    *tagsXML
	groupXML
}

func (s *Sim) createTargetGroup(m moment, in createGroupInput) (any, error) {
	tags, err := in.Tags.tags()
	if err := cmp.Or(err, in.check()); err != nil {
		return nil, err
	}
	if s.opts.RefuseGeneveTags && in.Protocol == "GENEVE" && len(tags) > 0 {
		return nil, invalid("You cannot specify tags on creation of a GENEVE target group")
	}
	spec := Group{
		Name: in.NewName, Protocol: in.Protocol, ProtocolVersion: in.ProtocolVersion, Port: in.Port, VPC: in.VPC,
		TargetType: in.TargetType, IPAddressType: in.IPAddressType, Tags: tags,
		HealthCheck: HealthCheck{Disabled: in.TargetType == "lambda"},
	}
	in.apply(&spec.HealthCheck)
	g, err := s.createGroup(m, spec)
	if err != nil {
		return nil, err
	}
	return groupsOutput{Groups: []groupXML{g.xml(m.now)}}, nil
}

func (s *Sim) modifyTargetGroup(m moment, in groupXML) (any, error) {
	if err := in.check(); err != nil {
		return nil, err
	}
	if err := s.editHealthCheck(m, in.ARN, in.apply); err != nil {
		return nil, err
	}
	return s.describeTargetGroups(m, groupsInput{ARNs: []string{in.ARN}})
}

func (s *Sim) deleteTargetGroup(m moment, in groupXML) (any, error) {
	return nil, s.deleteGroup(m, in.ARN)
}

type attributesXML struct {
	ARN        string    `xml:"TargetGroupArn,omitempty"`
	Attributes []pairXML `xml:"Attributes>member"`
}

func (s *Sim) describeAttributes(m moment, in attributesXML) (any, error) {
	_, spec, err := s.group(m.now, in.ARN)
	if err != nil {
		return nil, err
	}
	return attributesXML{Attributes: pairsToXML(spec.Attributes)}, nil
}

func (s *Sim) modifyAttributes(m moment, in attributesXML) (any, error) {
	changes, err := pairsFromXML(in.Attributes, "ValidationError")
	if err != nil {
		return nil, err
	}
	if len(changes) == 0 {
		return nil, invalid("At least one attribute must be specified")
	}
	if err := s.setAttributes(m, in.ARN, changes); err != nil {
		return nil, err
	}
	return s.describeAttributes(m, in)
}

type targetXML struct {
	ID   string `xml:"Id"`
	Port *int
	Zone string `xml:"AvailabilityZone,omitempty"`
}

type targetsInput struct {
	ARN     string      `xml:"TargetGroupArn"`
	Targets []targetXML `xml:"Targets>member"`
}

func (in targetsInput) targets() ([]Target, error) {
	if len(in.Targets) == 0 {
		return nil, invalid("Targets must be specified")
	}
	return each(in.Targets, func(x targetXML) (Target, error) {
		return Target{ID: x.ID, Port: valueOr(x.Port, 0), Zone: x.Zone}, inRange("Port", valueOr(x.Port, 1), 1, 65535)
	})
}

func (s *Sim) registerTargets(m moment, in targetsInput) (any, error) {
	targets, err := in.targets()
	if err != nil {
		return nil, err
	}
	return nil, s.register(m, in.ARN, targets)
}

func (s *Sim) deregisterTargets(m moment, in targetsInput) (any, error) {
	targets, err := in.targets()
	if err != nil {
		return nil, err
	}
	return nil, s.deregister(m, in.ARN, targets)
}

type healthXML struct {
	Target          targetXML
	HealthCheckPort *string
	State           string  `xml:"TargetHealth>State"`
	Reason          *string `xml:"TargetHealth>Reason"`
	Description     *string `xml:"TargetHealth>Description"`
}

var reasonDescriptions = map[string]string{
	"Target.NotInUse":                 "Target group is not configured to receive traffic from the load balancer",
	"Target.NotRegistered":            "Target is not registered to the target group",
	"Target.DeregistrationInProgress": "Target deregistration is in progress",
	"Target.HealthCheckDisabled":      "Health checks are disabled",
	"Target.FailedHealthChecks":       "Health checks failed",
	"Elb.InitialHealthChecking":       "Initial health checks in progress",
}

func (s *Sim) describeTargetHealth(m moment, in targetsInput) (any, error) {
	g, spec, err := s.group(m.now, in.ARN)
	if err != nil {
		return nil, err
	}
	targets := s.targetsAt(g, m.now, m.now)
	if len(in.Targets) > 0 {
		if targets, err = narrow(spec, targets, in); err != nil {
			return nil, err
		}
	}
	var out struct {
		Descriptions []healthXML `xml:"TargetHealthDescriptions>member"`
	}
	for _, t := range targets {
		x := healthXML{
			Target: targetXML{ID: t.ID, Zone: t.Zone},
			State:  t.State, Reason: unlessEmpty(t.Reason), Description: unlessEmpty(reasonDescriptions[t.Reason]),
		}
		if t.Port != 0 {
			x.Target.Port, x.HealthCheckPort = &t.Port, &spec.HealthCheck.Port
			if spec.HealthCheck.Port == "traffic-port" {
				x.HealthCheckPort = new(strconv.Itoa(t.Port))
			}
		}
		out.Descriptions = append(out.Descriptions, x)
	}
	return out, nil
}

// narrow returns the targets that were asked about, whether or not they are registered.
func narrow(spec *Group, listed []Target, in targetsInput) ([]Target, error) {
	asked, err := in.targets()
	if err != nil {
		return nil, err
	}
	return each(asked, func(t Target) (Target, error) {
		t, err := identify(spec, t)
		if i := slices.IndexFunc(listed, func(l Target) bool { return l.ID == t.ID && l.Port == t.Port }); i >= 0 {
			return listed[i], err
		}
		t.State, t.Reason = Unused, "Target.NotRegistered"
		return t, err
	})
}
