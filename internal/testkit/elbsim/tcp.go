package elbsim

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"
)

// idleCheck is how often, in real time, a silent connection is checked against the clock.
const idleCheck = 20 * time.Millisecond

// TCPProxy is an NLB listener's data plane.
type TCPProxy struct {
	Addr string // 127.0.0.1:PORT

	sim      *Sim
	listener *listener
	stop     func()
	workers  sync.WaitGroup
}

// ServeTCP serves an NLB listener on a free loopback port until Close. Its targets need SetBackend;
// a connection that reaches none is closed. So is an open one, once its group's weight is 0 or the
// group's attributes say so. A TLS listener passes bytes through as a TCP one does.
func (s *Sim) ServeTCP(listenerARN string) (*TCPProxy, error) {
	s.mu.Lock()
	l, err := s.listener(listenerARN)
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if l.balancer.Type != NLB || l.Protocol == "UDP" {
		return nil, fmt.Errorf("listener %s takes no TCP connections; use Handler or PickFlow", listenerARN)
	}
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listen on loopback: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	p := &TCPProxy{Addr: socket.Addr().String(), sim: s, listener: l, stop: func() { cancel(); socket.Close() }}
	p.workers.Go(func() {
		for {
			client, err := socket.Accept()
			if err != nil {
				return
			}
			p.workers.Go(func() { p.relay(ctx, client.(*net.TCPConn)) })
		}
	})
	return p, nil
}

// Close stops the proxy and closes its connections.
func (p *TCPProxy) Close() {
	p.stop()
	p.workers.Wait()
}

func (p *TCPProxy) relay(ctx context.Context, client *net.TCPConn) {
	defer client.Close()
	flow := Flow{netip.MustParseAddrPort(client.RemoteAddr().String()), netip.MustParseAddrPort(p.Addr), "TCP"}
	pick, to, header := p.open(flow)
	if !to.running || to.server == "" {
		return
	}
	conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", to.server)
	if err != nil {
		return
	}
	server := conn.(*net.TCPConn)
	defer server.Close()
	if _, err := server.Write(header); err != nil {
		return
	}
	ended := make(chan error, 2)
	for _, pair := range [][2]*net.TCPConn{{client, server}, {server, client}} {
		p.workers.Go(func() {
			_, err := io.Copy(gate{pair[0], p, pick}, pair[1])
			if err == nil {
				err = pair[0].CloseWrite()
			}
			ended <- err
		})
	}
	p.watch(ctx, pick, ended)
}

// watch returns when both directions have ended, either has failed, or the flow is to be closed.
func (p *TCPProxy) watch(ctx context.Context, pick Pick, ended <-chan error) {
	ticker := time.NewTicker(idleCheck)
	defer ticker.Stop()
	for open := 2; open > 0 && p.alive(pick); {
		select {
		case err := <-ended:
			if err != nil {
				return
			}
			open--
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// open picks a new connection's target, and what to send it first.
func (p *TCPProxy) open(flow Flow) (Pick, endpoint, []byte) {
	s := p.sim
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.clock.Now()
	pick := s.newFlow(p.listener, flow, now)
	var header []byte
	if s.groups.byARN[pick.Group].spec.at(now.Add(-s.opts.Delay)).on(attrProxyProtocol) {
		header = proxyHeader(flow)
	}
	return pick, s.endpoint(pick.Target, now), header
}

func (p *TCPProxy) alive(pick Pick) bool {
	s := p.sim
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.clock.Now()
	return s.endpoint(pick.Target, now).running && s.keeps(p.listener, pick, now)
}

// gate lets no byte through once a flow is to be closed, so a test need not wait for idleCheck.
type gate struct {
	to    io.Writer
	proxy *TCPProxy
	pick  Pick
}

func (g gate) Write(data []byte) (int, error) {
	if !g.proxy.alive(g.pick) {
		return 0, net.ErrClosed
	}
	return g.to.Write(data)
}

// proxyHeader is proxy protocol version 2: PROXY, TCP over IPv4, and 12 bytes of addresses.
func proxyHeader(f Flow) []byte {
	header := []byte("\r\n\r\n\x00\r\nQUIT\n\x21\x11\x00\x0c")
	header = append(header, f.Source.Addr().AsSlice()...)
	header = append(header, f.Destination.Addr().AsSlice()...)
	header = binary.BigEndian.AppendUint16(header, f.Source.Port())
	return binary.BigEndian.AppendUint16(header, f.Destination.Port())
}
