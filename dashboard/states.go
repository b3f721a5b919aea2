package dashboard

import (
	"net/http"
	"time"

	"github.com/sagagen/saga/runtime"
)

const statesLength = 50

type statesView struct {
	*instanceView
	Visits []visitView
}

type visitView struct {
	runtime.StateVisit
	Place int
	Took  time.Duration
}

// statesPage shows the data on its way through the states of a Serverless Workflow definition.
func (s *server) statesPage(w http.ResponseWriter, r *http.Request) error {
	base, err := s.readInstance(r, "states")
	if err != nil {
		return err
	}
	v := statesView{instanceView: base}
	if v.Pager, err = newPager("states", v.Query, len(v.States), statesLength); err != nil {
		return err
	}
	for i := v.Pager.start; i < v.Pager.end; i++ {
		visit := visitView{StateVisit: v.States[i], Place: i + 1, Took: time.Since(v.States[i].Started)}
		if !visit.Ended.IsZero() {
			visit.Took = visit.Ended.Sub(visit.Started)
		}
		v.Visits = append(v.Visits, visit)
	}
	return s.render(w, http.StatusOK, page{Template: "states", Title: v.ID, Section: "instances", Live: !v.IsEarlier, View: v})
}
