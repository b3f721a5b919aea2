package worker

import (
	"slices"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/remote"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/worker/registry"
	"github.com/sagagen/saga/internal/worker/residency"
)

var phaseStatus = map[engine.Phase]storage.Status{
	engine.Paused: storage.Paused, engine.Stuck: storage.Stuck, engine.RollingBack: storage.RollingBack,
	engine.Queued: storage.Queued, engine.Running: storage.Running, engine.Waiting: storage.Waiting,
}

// contents is the parts of a write that go through the codecs.
type contents struct {
	events  []*history.Event
	replies []history.Reply
	retries []engine.Retry
	recalls []engine.Recall
	offers  []remote.Attempt
	version string // that the offers' run is pinned to
}

func (c contents) isEmpty() bool {
	return len(c.events)+len(c.replies)+len(c.retries)+len(c.offers)+len(c.recalls) == 0
}

// encodeInto adds the parts that the write does not have yet, so it can be called again after a codec has failed.
func (c contents) encodeInto(w *storage.Write, codecs []history.Codec) (err error) {
	if w.Data == nil && len(c.events) > 0 {
		w.Data, err = history.EncodeEach(c.events, codecs)
	}
	if w.Replies == nil && err == nil {
		w.Replies, err = encodeReplies(c.replies, codecs)
	}
	if w.Retries == nil && err == nil {
		w.Retries, err = instance.EncodeRetries(c.retries, codecs)
	}
	for i := len(w.Offers); i < len(c.offers) && err == nil; i++ {
		var offer storage.Offer
		if offer, err = c.offers[i].Offer(c.version, codecs); err == nil {
			w.Offers = append(w.Offers, offer)
		}
	}
	for _, recall := range c.recalls[len(w.Recalls):] {
		w.Recalls = append(w.Recalls, remote.Recall(recall))
	}
	return err
}

// offersOf adds to the machine's offers what a worker that lacks the instance must know of it.
func offersOf(out *engine.Output, state *engine.State, wf *registry.Workflow) (offers []remote.Attempt) {
	for i := range out.Offers {
		o := &out.Offers[i]
		offers = append(offers, remote.Attempt{
			Attempt: o.Attempt, ID: o.ID, Workflow: state.Start.Name, Metadata: state.Metadata(), OutputShape: wf.OutputShape(&o.Attempt),
		})
	}
	return offers
}

// describeOutput fills in a write from the machine's output, and returns the events to append. The decision on residency
// counts only if the run is not closing.
func describeOutput(w *storage.Write, out *engine.Output, decision residency.Decision) []*history.Event {
	closing := out.Closing
	w.Consumed, w.Progress = out.Consumed, out.Progress || closing != nil
	switch {
	case closing == nil:
		w.Hold, w.Wake, w.Status = decision.Hold, decision.Wake, phaseStatus[out.Status.Phase]
		if ending := out.Status.Ending; ending != nil {
			w.Status = instance.EndStatus(ending.Kind)
		}
		return out.Events
	case closing.Next != nil:
		w.NewRun, w.Workflow, w.Version, w.Status, w.Hold = true, closing.Next[0].Name, "", storage.Running, storage.Enqueue
	default:
		w.Final, w.Status = true, instance.EndStatus(closing.Kind())
		w.Consumed += closing.Unread
		// Otherwise the worker keeps it, to tell its parent or to give back its ticket.
		if !closing.Reports && w.Gate == "" {
			w.Hold = storage.Retire
		}
	}
	return history.Each(history.Each(slices.Clip(out.Events), closing.Events), closing.Next)
}

func setsMetadata(e *history.Event) bool { return e.Kind == history.MetadataSet }

// repliesOf returns the replies that go in the write of the machine's output.
func repliesOf(out *engine.Output) []history.Reply {
	if out.Closing == nil {
		return out.Replies
	}
	return slices.Concat(out.Replies, out.Closing.Replies)
}

func encodeReplies(replies []history.Reply, codecs []history.Codec) (encoded []storage.Reply, err error) {
	for i := range replies {
		data, err := replies[i].Encode(codecs)
		if err != nil {
			return nil, err
		}
		encoded = append(encoded, storage.Reply{Key: replies[i].Call, Data: data})
	}
	return encoded, nil
}

// summarizer says what lists show of an instance. It keeps its latest note, since encoding one may call a codec.
type summarizer struct {
	trouble engine.Trouble
	note    string
}

// summarize returns the summary that is true once the output is durable.
func (s *summarizer) summarize(state *engine.State, out *engine.Output, codecs []history.Codec) storage.Summary {
	end := state.EndKind()
	if out.Closing != nil {
		end = out.Closing.Kind()
	}
	switch end {
	case history.WorkflowContinued:
		return storage.Summary{}
	case 0:
		s.update(state.Trouble(), codecs)
		return storage.Summary{Step: s.trouble.Step, Note: s.note}
	}
	outcome, trouble := instance.Conclude(state, end)
	s.update(trouble, codecs)
	return instance.EndSummary(outcome, trouble.Step, s.note)
}

func (s *summarizer) update(t engine.Trouble, codecs []history.Codec) {
	if t != s.trouble {
		s.trouble, s.note = t, instance.NewNote(t, codecs)
	}
}
