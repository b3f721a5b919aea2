package dashboard

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/runtime"
)

const (
	listLength = 50
	// maxTrail is how many pages "Newer" can go back.
	maxTrail = 20
	// firstPage stands in a trail for the page that has no cursor.
	firstPage = "-"
	// maxSearches is how many calls of List one page makes to fill itself in a search by error.
	maxSearches = 5
)

type listView struct {
	Query       url.Values // as it was typed
	Filter      runtime.Filter
	Workflows   []string
	Instances   []runtime.Summary
	Total       census.Amount
	Offers      []*operation // those that the user may take, and that suit some instance that matches
	HasVersions bool         // it is known that some of them are pinned
	Problem     error        // with the filter

	First, Previous, Next string // addresses of other pages

	ticked []bulk.Target
}

func (v *listView) HasStatus(s runtime.Status) bool { return slices.Contains(v.Filter.Statuses, s) }

func (v *listView) Filtered() bool { return len(format.Filter(v.Filter)) > 0 }

func (v *listView) Tick(s runtime.Summary) string { return tick(bulk.TargetOf(s)) }

func (v *listView) IsTicked(id string) bool {
	return slices.ContainsFunc(v.ticked, func(t bulk.Target) bool { return t.ID == id })
}

// Kept is what an action takes over from the list: its filter, with times that no longer move, and its place.
func (v *listView) Kept() string {
	kept := format.Filter(v.Filter)
	kept["cursor"], kept["trail"] = v.Query["cursor"], v.Query["trail"]
	return kept.Encode()
}

// KeptCause is the one part of the filter that has no field.
func (v *listView) KeptCause() string { return parameters("cause", v.Filter.Cause).Encode() }

func (v *listView) WithoutCause() string {
	return address("instances", without(format.Filter(v.Filter), "cause"))
}

// HasNoTime reports whether the filter's times leave no room between them.
func (v *listView) HasNoTime() bool {
	return !v.Filter.Until.IsZero() && !v.Filter.Until.After(v.Filter.Since)
}

// WholeDay is the address of the same list for the day on which it begins.
func (v *listView) WholeDay() string {
	f := v.Filter
	f.Since = f.Since.UTC().Truncate(24 * time.Hour)
	f.Until = f.Since.AddDate(0, 0, 1)
	return address("instances", format.Filter(f))
}

// standingView is the badge that goes beside a status.
type standingView struct {
	format.Standing
	Class string
}

func showStanding(s runtime.Summary) standingView {
	return viewStanding(format.StandingOfSummary(s), s.Rollback)
}

func viewStanding(standing format.Standing, outcome runtime.Outcome) standingView {
	if outcome == runtime.OutcomeFailed {
		return standingView{standing, "failed"}
	}
	return standingView{standing, map[format.Tone]string{format.Good: "undone", format.Wary: "skipped", format.Bad: "errored"}[standing.Tone]}
}

func (s *server) listPage(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	query, problem := readListQuery(r, "find")
	if id := query.Get("find"); id != "" {
		return s.find(w, r, id)
	}
	infos, err := s.admin.Workflows(ctx)
	if err != nil {
		return err
	}
	v := &listView{Query: query}
	if v.Filter, err = parseFilter(query); cmp.Or(problem, err) == nil {
		err = s.fillList(ctx, v)
	}
	status := http.StatusOK
	if err = cmp.Or(problem, err); errors.Is(err, runtime.ErrInvalid) {
		v.Problem, status = err, statusOf(err)
	} else if err != nil {
		return err
	}
	// Ids and metadata can have spaces of their own, so those are dropped only if nothing has them.
	if tidy, differs := trimmed(query); differs && problem == nil && len(v.Instances) == 0 {
		return redirect(w, address("instances", tidy))
	}
	v.Workflows = lists.Map(infos, func(info runtime.WorkflowInfo) string { return info.Name })
	if name := v.Filter.Workflow; name != "" && !slices.Contains(v.Workflows, name) {
		v.Workflows = append(v.Workflows, name)
	}
	return s.render(w, status, page{Template: "list", Title: "Instances", Section: "instances", View: v})
}

func (s *server) fillList(ctx context.Context, v *listView) (err error) {
	if v.ticked, err = parseTicks(v.Query["ticked"]); err != nil {
		return err
	}
	var counts []runtime.Count
	var counting errgroup.Group
	counting.Go(func() (err error) {
		counts, err = s.count(ctx, v.Filter)
		return err
	})
	found, err := s.search(ctx, v.Filter, v.Query.Get("cursor"))
	if err = cmp.Or(err, counting.Wait()); err != nil {
		return err
	}
	v.Instances, v.Total = found.Instances, census.Amount{}.Plus(counts...)
	v.HasVersions = v.Filter.Version != "" || slices.ContainsFunc(found.Instances, func(s runtime.Summary) bool { return s.Version != "" })
	v.Offers = lists.Filter(operations, func(op *operation) bool {
		if op.isMove() && (!v.HasVersions || len(v.Filter.Statuses) > 0) {
			return v.HasVersions && s.may(op.Name)
		}
		return op.offered(counts) && s.may(op.Name)
	})
	v.linkPages(found.Next)
	return nil
}

// search returns a page of the list. One call looks at only so many errors, and may find none.
func (s *server) search(ctx context.Context, f runtime.Filter, cursor string) (found runtime.Page, err error) {
	for range maxSearches {
		more, err := s.admin.List(ctx, f, cursor, listLength-len(found.Instances))
		found.Instances, found.Next, cursor = append(found.Instances, more.Instances...), more.Next, more.Next
		if err != nil || cursor == "" || len(found.Instances) == listLength {
			return found, err
		}
	}
	return found, nil
}

// linkPages keeps the way back in the addresses, since a cursor leads only to older instances.
func (v *listView) linkPages(next string) {
	filter, cursor, trail := format.Filter(v.Filter), v.Query.Get("cursor"), v.Query["trail"]
	if next != "" {
		longer := append(slices.Clone(trail), cmp.Or(cursor, firstPage))
		v.Next = address("instances", filter, url.Values{"cursor": {next}, "trail": longer[max(len(longer)-maxTrail, 0):]})
	}
	if cursor != "" {
		v.First = address("instances", filter)
	}
	if last := len(trail) - 1; last >= 0 && trail[last] == firstPage {
		v.Previous = v.First
	} else if last >= 0 {
		v.Previous = address("instances", filter, url.Values{"cursor": {trail[last]}, "trail": trail[:last]})
	}
}

// find goes to the instance that has the id, with or without the spaces around it, or else to those whose ids begin with it.
func (s *server) find(w http.ResponseWriter, r *http.Request, id string) error {
	for _, candidate := range slices.Compact([]string{id, cmp.Or(strings.TrimSpace(id), id)}) {
		if _, err := s.admin.Client().Describe(r.Context(), candidate); err == nil {
			return redirect(w, link("instance", "id", candidate))
		} else if !errors.Is(err, runtime.ErrNotFound) {
			return err
		}
	}
	return redirect(w, link("instances", "id_prefix", id))
}
