package s3fake

import (
	"io"
	"sync"
	"time"
)

// link is one direction of a network that all requests share.
type link struct {
	mu             sync.Mutex
	bytesPerSecond float64 // Zero is no limit.
	busyUntil      time.Time
}

const (
	// packet is how much one request sends before the others get a turn.
	packet = 256 << 10
	// slack makes up for a sleep that ends late, which would otherwise lower the rate.
	slack = 5 * time.Millisecond
)

// SetBandwidth limits the bodies of all requests together, and apart from them those of all replies.
func (s *Server) SetBandwidth(bytesPerSecond float64) {
	for _, l := range []*link{&s.in, &s.out} {
		l.mu.Lock()
		l.bytesPerSecond = bytesPerSecond
		l.mu.Unlock()
	}
}

// carry returns when n bytes have passed.
func (l *link) carry(n int) {
	for ; n > 0; n -= packet {
		time.Sleep(l.reserve(min(n, packet)))
	}
}

func (l *link) reserve(n int) (wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bytesPerSecond == 0 {
		return 0
	}
	if idle := time.Now().Add(-slack); l.busyUntil.Before(idle) {
		l.busyUntil = idle
	}
	l.busyUntil = l.busyUntil.Add(time.Duration(float64(n) / l.bytesPerSecond * float64(time.Second)))
	return time.Until(l.busyUntil)
}

type linkWriter struct {
	io.Writer
	link *link
}

func (w linkWriter) Write(p []byte) (int, error) {
	w.link.carry(len(p))
	return w.Writer.Write(p)
}
