package timeline

import "time"

// A history has no event for the start of an attempt, so the timeline takes one to begin when it is due. This file is about the
// times at which that is not so: no attempt begins during a pause, or while no worker has the instance.

// pause holds back the attempts that are not due yet.
func (b *builder) pause(at time.Time) {
	b.isPaused = true
	for _, r := range b.Rows {
		for _, l := range r.lanes() {
			l.isHeld = l.Phase == Running && len(l.Attempts) > 1 && l.last().Start.After(at)
		}
	}
}

// holdIfPaused is for a lane whose attempt has just been opened. A child does not wait for its parent's pause.
func (b *builder) holdIfPaused(r *Row, l *Lane) {
	l.isHeld = b.isPaused && l.Phase == Running && (r.Kind == Step || r.Kind == Wait)
}

// resume lets the attempts that were held back begin.
func (b *builder) resume(at time.Time) {
	b.isPaused = false
	for _, r := range b.Rows {
		for _, l := range r.lanes() {
			if l.isHeld && l.open() {
				l.last().Start = later(l.last().Start, at)
				l.last().End = l.last().Start
			}
			l.isHeld = false
		}
	}
}

// ShowUnattended is for an instance that no live worker has. A retry whose time has come has then not begun, unless it is on a queue.
func (t *Timeline) ShowUnattended() {
	for _, r := range t.Rows {
		for _, l := range r.lanes() {
			if l.Phase == Running && len(l.Attempts) > 1 && r.Queue == "" {
				l.dropLast(t.End, Retrying)
			}
		}
	}
}
