package paced_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"canarysync/internal/clock"
	"canarysync/internal/core/lb"
	"canarysync/internal/provider/paced"
	"canarysync/internal/route"
)

// slowCloud takes a while over each read.
type slowCloud struct {
	lb.Session
	takes time.Duration
}

func (c slowCloud) Open(route.Route, route.LoadBalancer, lb.Owner, lb.Memo) lb.Session { return c }

func (c slowCloud) Read(ctx context.Context, _ lb.Request) (lb.View, error) {
	return lb.View{}, clock.Real{}.Sleep(ctx, c.takes)
}

// readTen starts ten reads at once, each with 15 seconds to spend.
func readTen(command context.Context, takes time.Duration) []error {
	all := paced.New(clock.Real{}).Clouds(command, slowCloud{takes: takes})
	errs := make([]error, 10)
	var reads sync.WaitGroup
	for i := range errs {
		reads.Go(func() {
			ctx, cancel := context.WithTimeout(command, 15*time.Second)
			defer cancel()
			_, errs[i] = all.Open(route.Route{}, route.NewLoadBalancer(route.ALB{}), lb.Owner{}, nil).Read(ctx, lb.Request{})
		})
	}
	reads.Wait()
	return errs
}

func TestAReadsTimeoutStartsWithItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		assert.Equal(t, make([]error, 10), readTen(t.Context(), 10*time.Second))
		assert.Equal(t, 50*time.Second, time.Since(began))
		for _, err := range readTen(t.Context(), time.Hour) {
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		}
	})
}

func TestAnInterruptEndsReadsThatRunAndThatWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		command, interrupt := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, interrupt)
		began := time.Now()
		for _, err := range readTen(command, 10*time.Second) {
			assert.ErrorIs(t, err, context.Canceled)
		}
		assert.Equal(t, time.Second, time.Since(began))
	})
}
