package gcpsim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

// effect is what a write does once its operation ends.
type effect func(at time.Time)

type operation struct {
	link, resource string
	ends           time.Time
	done           bool
	effect         effect
	failure        *refusal
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

func (op *operation) document() document {
	d := document{"kind": "compute#operation", "name": path.Base(op.link), "selfLink": root + op.link, "targetLink": root + op.resource, "status": "RUNNING"}
	if op.done {
		d["status"] = "DONE"
	}
	if f := op.failure; op.done && f != nil {
		code := strings.ToUpper(wordStart.ReplaceAllString(f.reason, "${1}_$2"))
		d["error"] = document{"errors": []document{{"code": code, "message": f.message}}}
		d["httpErrorStatusCode"], d["httpErrorMessage"] = f.status, strings.ToUpper(http.StatusText(f.status))
	}
	return d
}

// start checks a write and begins its operation. A repeated request ID gets the first one's.
func (s *Sim) start(c Call, fault Fault) (any, *refusal) {
	id := c.Query.Get("requestId")
	if parsed, err := uuid.Parse(id); id != "" && (err != nil || parsed == uuid.Nil) {
		return nil, invalid("Invalid value for field 'requestId'")
	}
	if first := s.requests[id]; first != nil {
		return first.document(), nil
	}
	if slices.ContainsFunc(s.running, func(op *operation) bool { return op.resource == c.Resource }) {
		return nil, refuse(http.StatusBadRequest, "resourceNotReady", "The resource 'projects/%s/%s' is not ready", Project, c.Resource)
	}
	s.serial++
	op := &operation{
		link:     fmt.Sprintf("%s/operations/operation-%d", path.Dir(path.Dir(c.Resource)), s.serial),
		resource: c.Resource, ends: s.clock.Now().Add(cmp.Or(fault.Takes, s.opts.OperationTime)),
	}
	op.effect, op.failure = s.check(c)
	if op.failure != nil && (!s.opts.LateRefusals || collection(c.Resource) != "networkEndpointGroups") {
		return nil, op.failure
	}
	if fault.Late {
		op.failure = fault.refusal()
	}
	s.operations[op.link], s.running = op, append(s.running, op)
	slices.SortStableFunc(s.running, func(a, b *operation) int { return a.ends.Compare(b.ends) })
	if id != "" {
		s.requests[id] = op
	}
	return op.document(), nil
}

func (s *Sim) check(c Call) (effect, *refusal) {
	var body document
	if err := json.Unmarshal(c.Body, &body); err != nil && c.Verb != http.MethodDelete {
		return nil, refuse(http.StatusBadRequest, "parseError", "Invalid JSON payload received")
	}
	if c.Method == "globalForwardingRules.insert" {
		return s.insertRule(c.Resource, body)
	}
	if s.resources[c.Resource] == nil {
		return nil, notFound(c.Resource)
	}
	switch c.Method {
	case "urlMaps.update":
		return s.updateMap(c.Resource, body)
	case "backendServices.patch":
		return s.patch(c.Resource, body, "fingerprint")
	case "globalForwardingRules.setLabels":
		return s.setLabels(c.Resource, body)
	case "globalForwardingRules.setTarget":
		return s.setTarget(c.Resource, body)
	case "globalForwardingRules.delete":
		return func(time.Time) { delete(s.resources, c.Resource) }, nil
	case "networkEndpointGroups.attachNetworkEndpoints":
		return s.changeEndpoints(c.Resource, body, true)
	case "networkEndpointGroups.detachNetworkEndpoints":
		return s.changeEndpoints(c.Resource, body, false)
	}
	return nil, refuse(http.StatusNotImplemented, "notImplemented", "The simulator has no %s", c.Method)
}

func (s *Sim) finishDue() {
	for len(s.running) > 0 && !s.running[0].ends.After(s.clock.Now()) {
		op := s.running[0]
		s.running, op.done = s.running[1:], true
		if op.failure == nil {
			op.effect(op.ends)
			s.publish(op.ends)
		}
	}
}
