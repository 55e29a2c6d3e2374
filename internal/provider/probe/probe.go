// Package probe makes the requests of an http check, straight to a route's targets.
package probe

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"sync"

	"canarysync/internal/app/checks"
	"canarysync/internal/core/judge"
	"canarysync/internal/provider/web"
	"canarysync/internal/route"
)

// maxBody is how much of an answer is read, and maxHeaders how large its headers may be.
const maxBody, maxHeaders = 256 << 10, 64 << 10

// metadata are the clouds' metadata and platform addresses that are not link-local.
var metadata = []string{"fd00:ec2::254", "fd00:ec2::23", "fd20:ce::254", "168.63.129.16", "100.100.100.200"}

// Prober asks targets.
type Prober struct {
	Secrets web.Secrets
	// Transport is nil for the network, through the proxy that the standard variables name.
	Transport http.RoundTripper
}

// Probe asks all the targets at once, each for at most the check's timeout.
func (p Prober) Probe(ctx context.Context, check route.Check, targets []checks.Endpoint) ([]judge.Answer, error) {
	header := http.Header{"User-Agent": {web.UserAgent}}
	for name, value := range check.Headers {
		header.Set(name, value)
	}
	if check.TokenSecret != "" {
		token, err := p.Secrets.Get(ctx, check.TokenSecret)
		if err != nil {
			return nil, fmt.Errorf("token_secret: %w", err)
		}
		header.Set("Authorization", "Bearer "+token)
	}
	requests := make([]*http.Request, len(targets))
	for i, target := range targets {
		var err error
		if requests[i], err = request(check, target, header); err != nil {
			return nil, err
		}
	}
	answers := make([]judge.Answer, len(targets))
	var wait sync.WaitGroup
	for i, req := range requests {
		wait.Go(func() { answers[i] = p.ask(ctx, check, req) })
	}
	wait.Wait()
	if ctx.Err() != nil {
		return nil, fmt.Errorf("the pass ran out of time for its probes, and the next one tries again: %w", ctx.Err())
	}
	return answers, nil
}

func request(check route.Check, target checks.Endpoint, header http.Header) (*http.Request, error) {
	address, err := netip.ParseAddrPort(target.Address)
	if ip := address.Addr().Unmap(); err != nil || !ip.IsGlobalUnicast() || ip.Zone() != "" || slices.Contains(metadata, ip.String()) {
		return nil, fmt.Errorf("the target %.80q is not an address that may be probed, as loopback, link-local and metadata addresses are not; deregister it", target.Address)
	}
	req, err := http.NewRequest(cmp.Or(check.Method, http.MethodGet), target.Scheme+"://"+address.String()+cmp.Or(check.Path, "/"), http.NoBody)
	if err != nil || req.URL.Host != address.String() {
		return nil, fmt.Errorf("the path %.80q is not valid; give one that starts with /", check.Path)
	}
	req.Header, req.Host = header, target.Host
	if proxy, _ := http.ProxyFromEnvironment(req); proxy != nil && target.Scheme == "http" {
		// Otherwise the proxy is asked for the name in the Host header, and not for the target.
		req.URL.Opaque = "//" + req.URL.Host + req.URL.EscapedPath()
	}
	return req, nil
}

func (p Prober) ask(ctx context.Context, check route.Check, req *http.Request) judge.Answer {
	ctx, cancel := context.WithTimeout(ctx, check.ProbeTimeout())
	defer cancel()
	silence := func(err error) judge.Answer {
		if os.IsTimeout(err) || ctx.Err() != nil {
			return judge.Answer{Fault: fmt.Sprintf("no answer within %s", check.ProbeTimeout()), Silent: true}
		}
		return judge.Answer{Fault: web.Unreachable(err), Silent: true}
	}
	resp, err := p.transport(req).RoundTrip(req.WithContext(ctx))
	if err != nil {
		return silence(err)
	}
	defer resp.Body.Close()
	if !check.TakesStatus(resp.StatusCode) {
		return judge.Answer{Fault: fmt.Sprintf("%s instead of %s", web.Status(resp.StatusCode), check.WantedStatus())}
	}
	// An answer's own text is never repeated, since it may hold anything.
	switch body, err := io.ReadAll(io.LimitReader(resp.Body, maxBody)); {
	case err != nil:
		return silence(err)
	case !bytes.Contains(body, []byte(check.BodyContains)):
		return judge.Answer{Fault: fmt.Sprintf("%s without %.80q in its %d bytes", web.Status(resp.StatusCode), check.BodyContains, len(body))}
	}
	return judge.Answer{}
}

// transport opens a new connection for each probe, since one that was kept would not show whether a target
// still takes any. As the load balancer does, it takes any certificate: targets rarely have one for their address.
func (p Prober) transport(req *http.Request) http.RoundTripper {
	if p.Transport != nil {
		return p.Transport
	}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, ForceAttemptHTTP2: true, MaxResponseHeaderBytes: maxHeaders,
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true, ServerName: (&url.URL{Host: req.Host}).Hostname()},
	}
}
