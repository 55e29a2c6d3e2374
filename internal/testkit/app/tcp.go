package app

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"
)

// TCPServer answers each line with its name, a space and the line. It takes a proxy protocol v2
// header where one is sent.
type TCPServer struct {
	Addr string // 127.0.0.1:PORT

	name    string
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu      sync.Mutex
	proxied []netip.AddrPort
}

// ServeTCP starts a TCPServer on a free loopback port. The name must hold no space.
func ServeTCP(name string) (*TCPServer, error) {
	listener, err := listen()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &TCPServer{Addr: listener.Addr().String(), name: name, stop: func() { cancel(); listener.Close() }}
	s.workers.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			s.workers.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(ctx, func() { conn.Close() })()
				s.echo(conn)
			})
		}
	})
	return s, nil
}

// Close stops the server and closes its connections.
func (s *TCPServer) Close() {
	s.stop()
	s.workers.Wait()
}

// Proxied returns the client address in each IPv4 proxy protocol header received.
func (s *TCPServer) Proxied() []netip.AddrPort {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]netip.AddrPort(nil), s.proxied...)
}

func (s *TCPServer) echo(conn net.Conn) {
	in := bufio.NewReader(conn)
	if first, err := in.Peek(1); err != nil || first[0] == '\r' && !s.readProxyHeader(in) {
		return
	}
	for lines := bufio.NewScanner(in); lines.Scan(); {
		fmt.Fprintln(conn, s.name, lines.Text())
	}
}

func (s *TCPServer) readProxyHeader(in io.Reader) bool {
	var head struct {
		Signature       [12]byte
		Command, Family byte
		Length          uint16
	}
	if binary.Read(in, binary.BigEndian, &head) != nil || string(head.Signature[:]) != "\r\n\r\n\x00\r\nQUIT\n" || head.Command != 0x21 {
		return false
	}
	body := make([]byte, head.Length)
	if _, err := io.ReadFull(in, body); err != nil {
		return false
	}
	if head.Family == 0x11 && len(body) >= 12 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.proxied = append(s.proxied, netip.AddrPortFrom(netip.AddrFrom4([4]byte(body)), binary.BigEndian.Uint16(body[8:])))
	}
	return true
}

// Conn is a connection that should lead to a TCPServer.
type Conn struct {
	net.Conn
	in *bufio.Reader
}

// DialTCP connects to a loopback address.
func DialTCP(addr string) (*Conn, error) {
	conn, err := dialer.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	return &Conn{conn, bufio.NewReader(conn)}, nil
}

// Ask sends a line and returns the name of the server that echoed it.
func (c *Conn) Ask() (string, error) {
	if err := c.SetDeadline(time.Now().Add(timeout)); err != nil {
		return "", err
	}
	if _, err := io.WriteString(c, "ping\n"); err != nil {
		return "", err
	}
	line, err := c.in.ReadString('\n')
	if err != nil {
		return "", err
	}
	name, ok := strings.CutSuffix(line, " ping\n")
	if !ok {
		return "", fmt.Errorf("the answer %q is not an echo", line)
	}
	return name, nil
}

// SendTCP asks once on each of n new connections. The result counts an echo as a 200, with the
// server's name as its version.
func SendTCP(addr string, n int) Result {
	result := newResult()
	for range n {
		result.count(askOnce(addr))
	}
	return result
}

func askOnce(addr string) outcome {
	conn, err := DialTCP(addr)
	if err != nil {
		return outcome{err: err}
	}
	defer conn.Close()
	name, err := conn.Ask()
	if err != nil {
		return outcome{err: err}
	}
	return outcome{status: 200, version: name}
}
