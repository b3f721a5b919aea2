package storagetest

import (
	"fmt"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

var replies = []behaviour{
	{"CallIsPendingUntilAWriteStoresItsReply", func(f *Fixture) {
		f.Start("a", storage.Keep)
		f.Start("b", storage.Keep)
		f.CallIs("a", "k", storage.Unknown)
		f.Call("a", "k")
		f.Call("a", "other")
		f.Call("b", "k")
		f.CallIs("a", "k", storage.Pending)
		f.Reply("a", "k", []byte("yes"))
		found, err := f.Store.Replies(f.Context(), []storage.Call{callOf("b", "k"), callOf("gone", "k"), callOf("a", "k"), callOf("a", "other")})
		f.Must(err)
		f.Equal("calls", found, []storage.CallProgress{
			{State: storage.Pending}, {State: storage.Unknown}, {State: storage.Replied, Reply: []byte("yes")}, {State: storage.Pending},
		})
	}},
	{"WriteThatIsRefusedStoresNoReply", func(f *Fixture) {
		in := f.Start("a", storage.Keep)
		f.Call("a", "k")
		yielding, fenced := replying(in, "k", []byte("no")), replying(in, "k", []byte("no"))
		yielding.Final, fenced.Owner = true, Rival
		f.Write(yielding, storage.Yielded)
		f.Write(fenced, storage.Fenced)
		f.CallIs("a", "k", storage.Pending)
	}},
	{"EveryKindOfWriteStoresItsReplies", func(f *Fixture) {
		creation := Creation("a")
		creation.Replies = []storage.Reply{{Key: storage.CallKey("creation"), Data: []byte("creation")}}
		f.Apply(creation)
		f.Call("a", "creation")
		f.Replied("a", "creation", []byte("creation"))
		for _, name := range []string{"plain", "no data", "repeated", "final"} {
			f.Call("a", name)
			in := f.Row("a")
			w := replying(in, name, []byte(name))
			switch name {
			case "no data":
				w.Data = nil
			case "final":
				w.Final, w.InboxSeen, w.Status, w.Hold = true, in.InboxSent, storage.Complete, storage.Retire
			}
			if f.Write(w, storage.Applied); name == "repeated" {
				f.Write(w, storage.Repeated)
			}
			f.Replied("a", name, []byte(name))
		}
	}},
	{"FirstReplyStaysWhateverTheSizes", func(f *Fixture) {
		f.Start("a", storage.Keep)
		short, long := []byte("short"), Noise(600<<10)
		for name, order := range map[string][2][]byte{"short first": {short, long}, "long first": {long, short}} {
			f.Call("a", name)
			f.Reply("a", name, order[0])
			f.Reply("a", name, order[1])
			f.Replied("a", name, order[0])
		}
		f.Call("a", "together")
		w := replying(f.Row("a"), "together", short)
		w.Replies = append(w.Replies, storage.Reply{Key: w.Replies[0].Key, Data: []byte("second")})
		f.Apply(w)
		f.Replied("a", "together", short)
	}},
	{"ManyRepliesAreStoredReadAndExpiredTogether", func(f *Fixture) {
		w := Change(f.Start("a", storage.Keep))
		var (
			messages []storage.Message
			calls    []storage.Call
			want     []storage.CallProgress
		)
		for i := range 230 {
			call, data := callOf("a", fmt.Sprint(i)), fmt.Append(nil, "reply ", i)
			messages, calls = append(messages, storage.Message{ID: "a", Key: call.Key}), append(calls, call)
			w.Replies = append(w.Replies, storage.Reply{Key: call.Key, Data: data})
			want = append(want, storage.CallProgress{State: storage.Replied, Reply: data})
		}
		_, err := f.Store.Send(f.Context(), messages)
		f.Must(err)
		f.Apply(w)
		for range 2 {
			found, err := f.Store.Replies(f.Context(), calls)
			f.Must(err)
			f.Equal("calls", found, want)
			f.Expire(storage.RepliedCalls, f.soon())
			clear(want)
		}
	}},
	{"CallIsAbandonedOnlyOnceNoWriteCanAnswerIt", func(f *Fixture) {
		f.Start("a", storage.Park)
		f.Call("a", "k")
		f.Send(storage.Message{ID: "a", Status: storage.Terminated}, nil)
		f.CallIs("a", "k", storage.Pending)
		f.Claim(1, "a")
		w := Change(f.Row("a"))
		w.InboxSeen = 2
		w = Change(f.Apply(w))
		f.CallIs("a", "k", storage.Pending)
		w.Hold = storage.Retire
		f.Apply(w)
		f.CallIs("a", "k", storage.Abandoned)
	}},
	{"ReplyOutlastsItsRunButNotItsInstance", func(f *Fixture) {
		f.Start("a", storage.Keep)
		f.Call("a", "k")
		f.Reply("a", "k", []byte("old"))
		f.Continue("a", 1)
		f.Expire(storage.SuccessfulRuns, f.soon())
		f.Replied("a", "k", []byte("old"))
		f.Delete("a")
		f.CallIs("a", "k", storage.Unknown)
		f.Start("a", storage.Keep)
		f.Call("a", "k")
		f.CallIs("a", "k", storage.Pending)
		f.Reply("a", "k", []byte("new"))
		f.Replied("a", "k", []byte("new"))
	}},
	{"KeyOfACallExpiresOnlyWithItsReply", func(f *Fixture) {
		f.Start("a", storage.Keep)
		f.Call("a", "k")
		f.Expire(storage.MessageKeys, f.soon())
		f.Expire(storage.RepliedCalls, f.soon())
		f.CallIs("a", "k", storage.Pending)

		before := f.now().Add(-storage.MaxUpdatedLag)
		f.Reply("a", "k", Noise(300<<10))
		f.Expire(storage.MessageKeys, f.soon())
		f.Expire(storage.RepliedCalls, before)
		f.expireAll(storage.Expiry{Kind: storage.RepliedCalls, Workflow: "Other", Before: f.soon()})
		f.expireAll(storage.Expiry{Kind: storage.RepliedCalls, Workflow: Workflow, From: f.soon(), Before: f.soon().Add(time.Hour)})
		f.Call("a", "k")
		f.Equal("messages", f.Row("a").InboxSent, int64(1))
		f.Replied("a", "k", Noise(300<<10))

		f.Expire(storage.RepliedCalls, f.soon())
		f.CallIs("a", "k", storage.Unknown)
		f.Call("a", "k")
		f.CallIs("a", "k", storage.Pending)
		f.Reply("a", "k", Noise(301<<10))
		f.Replied("a", "k", Noise(301<<10))
	}},
}

func callOf(id, name string) storage.Call { return storage.Call{ID: id, Key: storage.CallKey(name)} }

func replying(in storage.Instance, name string, data []byte) storage.Write {
	w := Change(in)
	w.Replies = []storage.Reply{{Key: storage.CallKey(name), Data: data}}
	return w
}

// Call sends an instance the call that has the given name for its id.
func (f *Fixture) Call(id, name string) {
	f.Helper()
	f.Send(storage.Message{ID: id, Key: storage.CallKey(name), Data: []byte(name)}, nil)
}

// Reply has the owner of an instance store a reply.
func (f *Fixture) Reply(id, name string, data []byte) {
	f.Helper()
	f.Write(replying(f.Row(id), name, data), storage.Applied)
}

// CallIs checks the state of a call that has no reply.
func (f *Fixture) CallIs(id, name string, want storage.CallState) {
	f.Helper()
	f.progressIs(callOf(id, name), storage.CallProgress{State: want})
}

// Replied checks a call's reply.
func (f *Fixture) Replied(id, name string, want []byte) {
	f.Helper()
	f.progressIs(callOf(id, name), storage.CallProgress{State: storage.Replied, Reply: want})
}

func (f *Fixture) progressIs(call storage.Call, want storage.CallProgress) {
	f.Helper()
	found, err := f.Store.Replies(f.Context(), []storage.Call{call})
	f.Must(err)
	f.Equal(fmt.Sprintf("the call %q", call), found, []storage.CallProgress{want})
}
