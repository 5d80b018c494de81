package store

import "slices"

// s3Sink cuts the content of an object into parts. A part is either one range of one object, which S3 copies by
// itself, or bytes sent from here. All but the last must reach a minimum size, so new bytes that fall short of it are
// padded from the start of the range that follows them, and a range that falls short is downloaded.
//
// Its first error sticks, so a fill that ignores one cannot publish an object with a gap.
type s3Sink struct {
	*upload
	held    spool // What is to be sent from here, since the last part.
	pending span  // Follows held.
	size    int64
	err     error
	// noCopies means that the target takes only bytes that are sent from here.
	noCopies bool
}

func (s *s3Sink) Write(p []byte) (int, error) {
	if len(p) > 0 {
		s.placePending(false)
	}
	for rest := p; len(rest) > 0 && s.makeRoom(); {
		var n int
		n, s.err = s.held[len(s.held)-1].write(rest)
		rest = rest[n:]
	}
	if s.err != nil {
		return 0, s.err
	}
	s.size += int64(len(p))
	return len(p), nil
}

func (s *s3Sink) CopyRange(from Object, offset, length int64) error {
	if s.ok() {
		s.err = from.CheckRange(offset, length)
	}
	if s.ok() {
		_, s.err = objectAddress(from.URL)
	}
	if s.err != nil || length == 0 {
		return s.err
	}
	if next := (span{from, offset, length}); !s.pending.extend(next) {
		s.placePending(false)
		s.pending = next
	}
	s.size += length
	return s.err
}

// ok also notices a part that has failed, so that the fill stops early.
func (s *s3Sink) ok() bool {
	if s.err == nil {
		s.err = s.failure()
	}
	return s.err == nil
}

// growth doubles with each tenth of the part numbers used, because the final size is not known in advance.
func (s *s3Sink) growth() int { return 1 << (10 * len(s.parts) / s.store.limits.MaxParts) }

// makeRoom sees that the last block has room, and reports whether the write may go on. When it sends a part, it keeps
// a full block back, so that the tail of a long run of new bytes needs no padding.
func (s *s3Sink) makeRoom() bool {
	limits := s.store.limits
	if n := len(s.held); n > 0 && s.held[n-1].size < limits.MinPart {
		return s.ok()
	}
	if n := min(2*s.growth(), int(limits.MaxPart/limits.MinPart)-1); len(s.held) > n {
		s.sendHeld(n)
	}
	s.held = append(s.held, &block{capacity: limits.MinPart, budget: s.store.memory})
	return s.ok()
}

func (s *s3Sink) sendHeld(blocks int) {
	if blocks > 0 && s.ok() {
		s.err = s.sendPart(slices.Clone(s.held[:blocks]))
		s.held = s.held[blocks:]
	}
}

func (s *s3Sink) placePending(last bool) {
	r, minimum := s.pending, s.store.limits.MinPart
	s.pending = span{}
	if r.length == 0 {
		return
	}
	padding := int64(0)
	if len(s.held) > 0 {
		padding = max(minimum-s.held.size(), 0)
	}
	worthCopying := r.length-padding >= min(minimum*int64(s.growth()), s.store.limits.MaxPart) ||
		last && r.length >= minimum
	if !worthCopying || r.from.Size <= minimum || s.noCopies || InS3Tables(r.from.URL) {
		s.hold(r)
		return
	}
	s.hold(span{r.from, r.offset, padding})
	s.sendHeld(len(s.held))
	s.copyParts(span{r.from, r.offset + padding, r.length - padding})
}

// hold makes room for a range, which is downloaded when its part is sent.
func (s *s3Sink) hold(r span) {
	for r.length > 0 && s.makeRoom() {
		var n int64
		n, s.err = s.held[len(s.held)-1].reserve(r)
		r.offset, r.length = r.offset+n, r.length-n
	}
}

// copyParts cuts a range evenly, so that no part is too small and a large range is copied by many requests at once.
func (s *s3Sink) copyParts(r span) {
	limits := s.store.limits
	size := min(max(50*limits.MinPart*int64(s.growth()), r.length/int64(limits.MaxParts/10+1)), limits.MaxPart)
	for left := (r.length + size - 1) / size; left > 0 && s.ok(); left-- {
		n := r.length / left
		s.err = s.copyPart(span{r.from, r.offset, n})
		r.offset, r.length = r.offset+n, r.length-n
	}
}

func (s *s3Sink) finish() (Object, error) {
	if s.placePending(true); s.ok() && len(s.parts) == 0 {
		return s.put(s.held)
	}
	if s.sendHeld(len(s.held)); !s.ok() {
		return Object{}, s.err
	}
	return s.complete(s.size)
}

func (s *s3Sink) close() {
	s.abandon()
	s.held.release()
}
