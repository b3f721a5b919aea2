package storage

import (
	"errors"
	"fmt"
	"strings"
)

// maxRouteName is the most bytes that each name in a Route may have.
const maxRouteName = 255

// ErrLineTooLong refuses a write, or a message with MoveTo, that would give an instance a line of more than MaxLine bytes.
var ErrLineTooLong = errors.New("the names of the workflow and its version are too long")

// ErrJoinedOffer is a Joiner's error for a write with Offers or Recalls, and for a message with a Report.
var ErrJoinedOffer = errors.New("an attempt on a queue cannot be changed in the application's transaction")

// ErrNoHolder is the error for an OfferClaim whose Holder is 0.
var ErrNoHolder = errors.New("a claim of attempts needs a holder")

// CheckLine returns an error unless the line of a workflow and a version can be stored and split again.
func CheckLine(workflow, version string) error {
	if strings.Contains(workflow, versionMark) {
		return fmt.Errorf("the name of workflow %q contains %q, which marks a version", workflow, versionMark)
	}
	if n := len(LineOf(workflow, version)); n > MaxLine {
		return fmt.Errorf("%w: %q and %q take %d bytes; the limit is %d", ErrLineTooLong, workflow, version, n, MaxLine)
	}
	return nil
}

// CheckLineIn is CheckLine for the row as the write would leave it. in is nil if there is no row.
func (w *Write) CheckLineIn(in *Instance) error {
	if in == nil || w.Create || w.NewRun {
		return CheckLine(w.Workflow, w.Version)
	}
	return CheckLine(in.Workflow, w.Version)
}

// CheckOffers returns an error if one of the write's offers is not as Offer and Route require.
func (w *Write) CheckOffers() error {
	keys := map[int64]bool{}
	for i := range w.Offers {
		var fault string
		switch o := &w.Offers[i]; {
		case o.Key <= 0 || keys[o.Key]:
			fault = "its key is repeated or is not positive"
		case len(o.Data) == 0:
			fault = "it has no data"
		case !o.IsValid():
			fault = fmt.Sprintf("it needs a queue, names of at most %d bytes, and no zero byte in the queue or the version", maxRouteName)
		default:
			keys[o.Key] = true
			continue
		}
		return fmt.Errorf("instance %q cannot offer %q on queue %q: %s", w.ID, w.Offers[i].Handler, w.Offers[i].Queue, fault)
	}
	return nil
}

// IsValid reports whether an offer can have the route.
func (r Route) IsValid() bool {
	return r.Queue != "" && max(len(r.Queue), len(r.Version), len(r.Handler)) <= maxRouteName &&
		!strings.Contains(r.Queue, "\x00") && !strings.Contains(r.Version, "\x00")
}
