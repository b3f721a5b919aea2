package instance

import (
	"context"

	"github.com/sagagen/saga/internal/storage"
)

const (
	// closedTopic has a subscription for each version whose workers are to begin no more pinned runs.
	closedTopic = "\x00closed versions"
	closedPage  = 1000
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
