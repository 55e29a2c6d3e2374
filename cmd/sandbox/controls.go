package main

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"canarysync/internal/clock"
	"canarysync/internal/core/catalog"
	"canarysync/internal/testkit/app"
	"canarysync/internal/testkit/sandbox"
)

// controls lets a person with curl add and remove sample instances, and measure the split.
func controls(s *sandbox.Sandbox, samples map[string]sample) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /traffic", func(w http.ResponseWriter, r *http.Request) { traffic(samples, w, r) })
	mux.HandleFunc("GET /instances", func(w http.ResponseWriter, _ *http.Request) {
		for _, i := range s.Instances() {
			fmt.Fprintln(w, i.ID, i.Version, i.Target)
		}
	})
	mux.HandleFunc("POST /instances", func(w http.ResponseWriter, r *http.Request) { addInstance(s, samples, w, r) })
	mux.HandleFunc("DELETE /instances/{id}", withInstance(s, "is out of Consul", (*sandbox.Instance).Deregister))
	mux.HandleFunc("POST /instances/{id}/crash", withInstance(s, "crashed, and is critical in Consul", func(i *sandbox.Instance) error {
		i.Kill()
		return i.Register(catalog.Critical)
	}))
	return http.NewCrossOriginProtection().Handler(mux)
}

// A stream of traffic has perSecond requests in each of at most maxSeconds.
const perSecond, maxSeconds = 20, 3600

// traffic sends 200 requests at once, or a stream for some seconds, and counts the answers.
func traffic(samples map[string]sample, w http.ResponseWriter, r *http.Request) {
	send := samples[cmp.Or(r.FormValue("route"), sandbox.Service)].send
	seconds, err := strconv.Atoi(cmp.Or(r.FormValue("seconds"), "0"))
	if send == nil || err != nil || seconds < 0 || seconds > maxSeconds {
		http.Error(w, fmt.Sprintf("route is web, checkout or mqtt, and seconds is at most %d", maxSeconds), http.StatusBadRequest)
		return
	}
	// Requests go side by side, so that one which hangs holds up no other.
	var got app.Result
	var mu sync.Mutex
	var requests sync.WaitGroup
	start := func(each int) {
		for range perSecond {
			requests.Go(func() {
				result := send(each)
				mu.Lock()
				defer mu.Unlock()
				got.Add(result)
			})
		}
	}
	if seconds == 0 {
		start(200 / perSecond)
	}
	for ; seconds > 0 && (clock.Real{}).Sleep(r.Context(), time.Second) == nil; seconds-- {
		start(1)
	}
	requests.Wait()
	for _, version := range slices.Sorted(maps.Keys(got.Versions)) {
		fmt.Fprintf(w, "%s %.1f%%, ", version, got.Percent(version))
	}
	fmt.Fprintf(w, "%d of %d failed\n", got.Failed, got.Sent)
}

func addInstance(s *sandbox.Sandbox, samples map[string]sample, w http.ResponseWriter, r *http.Request) {
	share, err := strconv.ParseFloat(cmp.Or(r.FormValue("errors"), "0"), 64)
	if inRange := share >= 0 && share <= 1; err != nil || !inRange {
		http.Error(w, "errors is the share of answers that fail, from 0 to 1", http.StatusBadRequest)
		return
	}
	service, behavior := r.FormValue("service"), app.Behavior(strings.ToLower(r.FormValue("behavior")))
	spec := samples[service].like(sandbox.InstanceSpec{Service: service, Version: r.FormValue("version"), Tags: r.Form["tag"], Behavior: behavior, ErrorShare: share})
	if behavior != "" && (spec.TCP || !slices.Contains(app.Behaviors, behavior)) {
		http.Error(w, "behavior is hang, 404, empty or reset, and only for a service that speaks HTTP", http.StatusBadRequest)
		return
	}
	i, err := s.AddInstance(spec)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	fmt.Fprintln(w, i.ID, i.Version, i.Target)
}

func withInstance(s *sandbox.Sandbox, outcome string, act func(*sandbox.Instance) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		all := s.Instances()
		at := slices.IndexFunc(all, func(i *sandbox.Instance) bool { return i.ID == r.PathValue("id") })
		if at < 0 {
			http.Error(w, "no such instance; GET /instances lists them", http.StatusNotFound)
		} else if err := act(all[at]); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		} else {
			fmt.Fprintln(w, all[at].ID, outcome)
		}
	}
}
