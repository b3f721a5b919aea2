package instance

import (
	"context"

	"github.com/sagagen/saga/internal/storage"
)

const (
	// closedTopic has a subscription for each version whose workers are to begin no more pinned runs.
	closedTopic = "\x00closed versions"
	closedPage  = 1000
	// departureTopic has a subscription for each Departure.
	departureTopic = "\x00departures"
)

// SetClosed closes a version to new pinned runs, or opens it again.
func SetClosed(ctx context.Context, st storage.Subscriptions, version string, isClosed bool) error {
	mark := storage.Subscription{Topic: closedTopic, Key: version}
	if isClosed {
		return st.Subscribe(ctx, mark)
	}
	return st.Unsubscribe(ctx, mark)
}

// ClosedVersions returns the versions that are closed, in order.
func ClosedVersions(ctx context.Context, st storage.Subscriptions) (versions []string, err error) {
	for after := ""; ; {
		page, err := st.Subscribers(ctx, closedTopic, after, closedPage)
		for _, mark := range page {
			versions, after = append(versions, mark.Key), mark.Key
		}
		if err != nil || len(page) < closedPage {
			return versions, err
		}
	}
}

// Departure is a request to move a run, whose answer nobody has seen. The instance's row names the new version meanwhile, so
// nothing else shows that the run will go back to the old one if the move is refused. It is deleted with its instance.
type Departure struct {
	Key  string // of the request
	ID   string
	From string // the version
}

func (d Departure) mark() storage.Subscription {
	return storage.Subscription{Topic: departureTopic, Key: d.Key, Value: d.From, Instance: d.ID}
}

// Note stores the departure.
func (d Departure) Note(ctx context.Context, st storage.Subscriptions) error {
	return st.Subscribe(ctx, d.mark())
}

// Forget deletes the departure.
func (d Departure) Forget(ctx context.Context, st storage.Subscriptions) error {
	return st.Unsubscribe(ctx, d.mark())
}

// Departures returns up to limit departures whose keys come after the given one, in order. Some may have been answered.
func Departures(ctx context.Context, st storage.Subscriptions, after string, limit int) (departures []Departure, err error) {
	marks, err := st.Subscribers(ctx, departureTopic, after, limit)
	for _, mark := range marks {
		departures = append(departures, Departure{mark.Key, mark.Instance, mark.Value})
	}
	return departures, err
}
