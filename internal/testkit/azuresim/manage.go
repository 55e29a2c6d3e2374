package azuresim

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

const maxEntries = 5000

var (
	addressSpace = netip.MustParsePrefix("10.0.0.0/8")
	entryName    = regexp.MustCompile(`^[[:alnum:]]([\w.-]{0,78}\w)?$`)
	notFound     = armError(http.StatusNotFound, "NotFound", "The resource was not found.")
)

// operation is a write to a pool, or a health call with its answer.
type operation struct {
	due time.Time

	pool    *pool
	before  Pool
	outcome Outcome

	health *wireHealth
}

func (s *Sim) begin(r request, kind string, op *operation) (url string) {
	s.serial++
	op.due = s.clock.Now().Add(r.fault.Takes)
	s.operations[fmt.Sprint(s.serial)] = op
	return fmt.Sprintf("https://%s%s%s/%d?api-version=%s", r.Host, operations, kind, s.serial, apiVersion)
}

// catchUp ends the writes that are due. The etag changes now, as it did when they were accepted.
func (s *Sim) catchUp() {
	for _, b := range s.balancers {
		op := b.running
		if op == nil || s.clock.Now().Before(op.due) {
			continue
		}
		b.running, op.pool.state = nil, succeeded
		b.version++
		switch op.outcome {
		case Succeeds:
			op.pool.program(op.due)
		case FailsAndSticks:
			op.pool.state = failed
		default:
			op.pool.Pool = op.before
		}
	}
}

// onBalancer finds the load balancer, and guards a write to it.
func onBalancer(serve func(*Sim, *balancer, request) reply) func(*Sim, request) reply {
	return func(s *Sim, r request) reply {
		b, etag := s.balancers[r.names[0]], r.Header.Get("If-Match")
		switch {
		case b == nil:
			return armError(http.StatusNotFound, "ResourceNotFound", "The load balancer was not found.")
		case r.Method != http.MethodPut && r.Method != http.MethodPatch:
		case etag != "" && etag != b.etag():
			return stale
		case b.running != nil:
			return armError(AnotherOperation.Status, AnotherOperation.Code, "%s", AnotherOperation.Message)
		}
		return serve(s, b, r)
	}
}

func decode(r request, into any) error {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

func invalid(code, format string, args ...any) reply {
	return armError(http.StatusBadRequest, code, format, args...)
}

func (s *Sim) getBalancer(b *balancer, _ request) reply {
	return reply{status: http.StatusOK, body: b.wire()}
}

// updateTags replaces the whole set.
func (s *Sim) updateTags(b *balancer, r request) reply {
	var body struct{ Tags map[string]string }
	if err := decode(r, &body); err != nil || body.Tags == nil {
		return invalid("InvalidRequestFormat", "The body holds no tags.")
	}
	if len(body.Tags) > 50 {
		return invalid("TooManyTags", "A resource takes 50 tags.")
	}
	seen := map[string]bool{}
	for name, v := range body.Tags {
		if name == "" || utf8.RuneCountInString(name) > 512 || utf8.RuneCountInString(v) > 256 || strings.ContainsAny(name, `<>%&\?/`) || seen[strings.ToLower(name)] {
			return invalid("InvalidTag", "The tag %s is not valid, or is given twice.", name)
		}
		seen[strings.ToLower(name)] = true
	}
	if r.fault.Outcome != Vanishes {
		b.Tags = body.Tags
	}
	b.version++
	return s.getBalancer(b, r)
}

func (s *Sim) getPool(b *balancer, r request) reply {
	p := b.pools[r.names[1]]
	if p == nil {
		return notFound
	}
	return reply{status: http.StatusOK, body: b.wirePool(p)}
}

func (s *Sim) putPool(b *balancer, r request) reply {
	p := b.pools[r.names[1]]
	if p == nil {
		return notFound
	}
	var body resource[poolProperties]
	if err := decode(r, &body); err != nil {
		return invalid("InvalidRequestFormat", "%v", err)
	}
	next := body.Properties.pool(p.Name)
	switch {
	case b.SKU != "Standard":
		return invalid("IpBasedLbShouldHaveStandardSku", "Only a Standard load balancer takes addresses.")
	case slices.ContainsFunc(p.Entries, func(e Entry) bool { return e.Interface != "" }):
		return invalid("ModificationOfNICIpConfigBackendPoolNotSupported", "The pool holds network interfaces.")
	}
	if err := next.check(); err != nil {
		return invalid("InvalidBackendAddress", "The pool is not valid: %v.", err)
	}
	b.running = &operation{pool: p, before: p.Pool, outcome: r.fault.Outcome}
	p.Pool, p.state = next, updating
	b.version++
	return reply{http.StatusOK, map[string]string{"Azure-AsyncOperation": s.begin(r, "operations", b.running)}, b.wirePool(p)}
}

func (p Pool) check() error {
	if len(p.Entries) > maxEntries {
		return fmt.Errorf("it has more than %d entries", maxEntries)
	}
	seen := map[string]bool{}
	for _, e := range p.Entries {
		address, err := netip.ParseAddr(e.IP)
		switch name := strings.ToLower(e.Name); {
		case !entryName.MatchString(name) || seen["name "+name]:
			return fmt.Errorf("the name %s is not valid, or is used twice", e.Name)
		case err != nil || !addressSpace.Contains(address):
			return fmt.Errorf("the virtual network does not contain %s", e.IP)
		case seen[e.IP]:
			return fmt.Errorf("it lists %s twice", e.IP)
		case p.Network != "" && e.Network != "":
			return fmt.Errorf("a virtual network is named both on it and on %s", e.Name)
		case !strings.EqualFold(e.network(p), Network):
			return fmt.Errorf("%s is not in the load balancer's virtual network", e.Name)
		default:
			seen["name "+name], seen[e.IP] = true, true
		}
	}
	return nil
}

func (s *Sim) getOperation(r request) reply {
	op, status := s.operations[r.names[0]], wireStatus{Status: succeeded}
	switch {
	case op == nil || op.pool == nil:
		return notFound
	case s.clock.Now().Before(op.due):
		status.Status = "InProgress"
	case op.outcome == Fails || op.outcome == FailsAndSticks:
		status = wireStatus{failed, wireError{"InternalServerError", "An error occurred."}}
	case op.outcome == Superseded:
		status = wireStatus{"Canceled", wireError{"CanceledAndSupersededDueToAnotherOperation", "A later operation took its place."}}
	}
	return reply{status: http.StatusOK, body: status}
}
