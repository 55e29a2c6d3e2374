package gcpsim

// Health returns what the checks say of each target in some groups: HEALTHY, UNHEALTHY, or "" before
// its first check and while no backend service in use checks it.
func (s *Sim) Health(groups ...string) map[string]string {
	defer s.enter()()
	all := map[string]string{}
	for _, group := range groups {
		checked := len(s.checkers(group)) > 0
		for _, e := range s.endpoints[group] {
			if all[e.target()] = ""; checked {
				all[e.target()] = s.health(e)
			}
		}
	}
	return all
}
