package sqlstore

import "github.com/sagagen/saga/internal/storage"

func directCallKey(w *storage.Write) messageKey { return newMessageKey(w.ID, w.DirectCall) }

// acceptDirectCall does what sending the call would have done to the keys and to the count of unread events. An optimistic write
// has not looked the key up, and relies on the INSERT to fail if it is taken.
func (e *effects) acceptDirectCall(r *row, w *storage.Write) {
	e.callKeys.add(directCallKey(w).values(e.callKeys.next()))
	r.unread++
}
