package azuresim

import "strings"

// Probes returns the reason code of a rule's probe for each address in its pool. One that has not
// reached the data plane yet has NA.
func (s *Sim) Probes(id, ruleName string) map[string]string {
	reasons := map[string]string{}
	s.with(id, func(b *balancer) {
		rule, _ := b.rule(ruleName)
		for _, e := range b.pools[strings.ToLower(rule.Pool)].Entries {
			reasons[e.IP] = "NA"
		}
		for _, v := range s.verdicts(b, rule) {
			if reasons[v.IP] != "" && !v.leaving {
				reasons[v.IP] = v.Reason
			}
		}
	})
	return reasons
}
