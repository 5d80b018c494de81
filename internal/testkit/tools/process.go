package tools

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

const (
	startLimit = 6 * time.Minute // Far above any start on an idle machine, since CI machines are not idle.
	logTail    = 6000
)

// Process is a running program that belongs to one test.
type Process struct {
	name, log string
	ended     chan struct{}
}

// Start runs cmd until the test ends, and then kills it and its children. Output that cmd does not send elsewhere
// is kept for Log, and its environment is Env unless it has one.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{name: filepath.Base(cmd.Path), log: filepath.Join(t.TempDir(), "log"), ended: make(chan struct{})}
	log, err := os.Create(p.log)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = log.Close() }()
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if cmd.Stderr == nil {
		cmd.Stderr = log
	}
	if cmd.Env == nil {
		cmd.Env = Env()
	}
	tie(cmd)
	if err := cmd.Start(); err != nil {
		t.Fatalf("starting %s: %v", p.name, err)
	}
	go func() {
		_ = cmd.Wait() // Being killed is how it normally ends.
		close(p.ended)
	}()
	t.Cleanup(func() {
		select {
		case <-p.ended: // Its id may be someone else's by now.
		default:
			kill(cmd)
			<-p.ended
		}
	})
	return p
}

// Log returns the end of what the program has printed.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		return fmt.Sprintf("(no log: %v)", err)
	}
	return string(text[max(0, len(text)-logTail):])
}

// Await calls ready until it returns nil. It fails the test, showing the log, if the program ends or never gets there.
func (p *Process) Await(t testing.TB, ready func() error) {
	t.Helper()
	limit := time.After(startLimit)
	for err := ready(); err != nil; err = ready() {
		select {
		case <-p.ended:
			t.Fatalf("%s ended before it was ready:\n%s", p.name, p.Log())
		case <-limit:
			t.Fatalf("%s was not ready after %v: %v\n%s", p.name, startLimit, err, p.Log())
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// FreePorts returns n different loopback ports that nothing listens on.
func FreePorts(t testing.TB, n int) []int {
	t.Helper()
	ports := make([]int, n)
	for i := range ports {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatalf("finding a free port: %v", err)
		}
		defer func() { _ = l.Close() }() // Held to the end, so that no port comes twice.
		ports[i] = l.Addr().(*net.TCPAddr).Port
	}
	return ports
}
