package record

import (
	"fmt"
	"net"
	"strconv"
	"strings"

	"canarysync/internal/core/lb"
)

// A state names the same targets many times over: on each load balancer, and in each recent write. So it
// holds every target once, as "ip:port", and the lists give their places there.

// targetList is runs of places among a state's targets, such as "0-899 1204".
type targetList string

// targetWriter gathers the targets of a state that is being stored.
type targetWriter struct {
	names  []string
	places map[lb.Target]int
}

func (w *targetWriter) place(target lb.Target) int {
	place, known := w.places[target]
	if !known {
		if w.places == nil {
			w.places = map[lb.Target]int{}
		}
		place = len(w.names)
		w.places[target], w.names = place, append(w.names, target.String())
	}
	return place
}

func (w *targetWriter) write(targets []lb.Target) targetList {
	var runs []string
	for places := each(targets, w.place); len(places) > 0; {
		length := 1
		for length < len(places) && places[length] == places[0]+length {
			length++
		}
		run := strconv.Itoa(places[0])
		if length > 1 {
			run += "-" + strconv.Itoa(places[length-1])
		}
		runs, places = append(runs, run), places[length:]
	}
	return targetList(strings.Join(runs, " "))
}

// targetReader resolves the lists of a state that is being opened. err is set once one makes no sense.
type targetReader struct {
	all []lb.Target
	err error
}

func (r *targetReader) read(list targetList) (targets []lb.Target) {
	for run := range strings.FieldsSeq(string(list)) {
		from, to, isRange := strings.Cut(run, "-")
		if !isRange {
			to = from
		}
		first, badFirst := strconv.Atoi(from)
		last, badLast := strconv.Atoi(to)
		if badFirst != nil || badLast != nil || first > last || last >= len(r.all) {
			r.err = fmt.Errorf("it has %d targets, and names %.40q among them", len(r.all), run)
			return nil
		}
		targets = append(targets, r.all[first:last+1]...)
	}
	return targets
}

// parseTarget reads what Target.String writes. A target without a port is its ID alone.
func parseTarget(name string) lb.Target {
	if host, port, err := net.SplitHostPort(name); err == nil {
		if number, err := strconv.Atoi(port); err == nil {
			return lb.Target{ID: host, Port: number}
		}
	}
	return lb.Target{ID: name}
}
