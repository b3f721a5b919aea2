package hub_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/storagetest"
)

// post begins to send a message, and returns when it waits.
func (c commitTest) post(id, data string) <-chan committed {
	done := make(chan committed, 1)
	go func() {
		err := c.shared.Post(c.Context(), storage.Message{ID: id, Data: []byte(data)})
		done <- committed{err: err, after: time.Since(c.slow.opened)}
	}()
	synctest.Wait()
	return done
}

func TestWaitingMessagesShareACommitAndKeepTheirOwnRefusals(t *testing.T) {
	withSlowStore(t, func(c commitTest) {
		c.Start("a", storage.Keep)
		c.Start("locked", storage.Keep)
		c.post("first", "")
		c.post("second", "")
		a, missing, locked := c.post("a", "m"), c.post("missing", "m"), c.post("locked", "m")
		c.Equal("a", <-a, committed{after: 2 * commitTime})
		c.Equal("missing", <-missing, committed{err: storage.ErrNotFound, after: 2 * commitTime})
		if got := <-locked; got.err != nil || got.after < time.Second {
			t.Errorf("the message for a locked row: %+v", got)
		}
		c.Equal("the third call", c.slow.calls[2], "send a missing locked")
		c.Inbox("locked", []byte("m"))
	})
}

func TestMessageThatFailsItsBatchFailsAlone(t *testing.T) {
	withSlowStore(t, func(c commitTest) {
		c.Start("a", storage.Keep)
		c.post("first", "")
		c.post("second", "")
		poison, a := c.post("poison", "m"), c.post("a", "m")
		c.Equal("errors", []error{(<-poison).err, (<-a).err}, []error{errPoison, nil})
	})
}

func TestInstanceIsInOneBatchAtATimeAndItsRequestsKeepTheirOrder(t *testing.T) {
	withSlowStore(t, func(c commitTest) {
		w := storagetest.Change(c.Start("a", storage.Keep))
		c.post("a", "1")
		c.post("a", "2")
		c.post("a", "3")
		write := c.start(c.Context(), w)
		c.post("a", "4")
		last, bystander := c.post("a", "5"), c.create("b")
		c.Equal("the bystander", <-bystander, committed{storage.Applied, nil, commitTime})
		c.Equal("the write", <-write, committed{storage.Applied, nil, 3 * commitTime})
		c.Must((<-last).err)
		c.Equal("calls", c.slow.calls, []string{"send a", "write b", "send a a", "write a", "send a a"})
		c.Inbox("a", []byte("1"), []byte("2"), []byte("3"), []byte("4"), []byte("5"))
	})
}

func TestMessagesForOneInstanceComeInBatchesOfBoundedLength(t *testing.T) {
	withSlowStore(t, func(c commitTest) {
		c.Start("a", storage.Keep)
		var last <-chan committed
		for range 1 + 512 + 2 {
			last = c.post("a", "m")
		}
		c.Equal("the last", <-last, committed{after: 3 * commitTime})
		c.Equal("calls", c.slow.calls, []string{"send a", "send" + strings.Repeat(" a", 512), "send a a"})
	})
}
