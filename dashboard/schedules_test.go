package dashboard_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/cron"
)

func TestASchedulesNextFiringsAreShownInItsOwnZone(t *testing.T) {
	withSite(t, func(s *site) {
		s.schedule("nightly", cron.At("30 2 * * *", "Europe/Berlin"))
		s.schedule("often", runtime.Every(24*time.Hour+30*time.Second))
		p := s.open("schedules").has(".firings li", 10).says("#schedule-often", "Starts Order every 1 d 30 s")
		p.says("#schedule-nightly", "at 30 2 * * * in Europe/Berlin", "Sat 2000-01-01 02:30:00 CET in 1 h Sun 2000-01-02 02:30:00 CET", "no instance yet")
		time.Sleep(2 * time.Hour)
		p = p.reload().click("nightly/2000-01-01T01:30:00Z").says("h1", "complete").says(".facts", "By the schedule nightly")
		p.click("nightly").click("All its instances").shows("td.id", "nightly/2000-01-01T01:30:00Z")
	})
}

func TestAScheduleIsPausedTriggeredResumedAndDeleted(t *testing.T) {
	withSite(t, func(s *site) {
		started := func(want string) {
			t.Helper()
			s.settle()
			s.open("instances").shows("#total", want)
		}
		s.schedule("hourly", runtime.Every(time.Hour))
		p := s.open("schedules").click("Pause").shows(".schedule h2", "hourly paused").shows(".schedule .buttons > :not(.off)", "Resume", "Trigger…", "Delete…")
		time.Sleep(time.Hour)
		question := p.click("Trigger…")
		started("0")
		question.confirm()
		started("1")
		p.click("Resume").shows(".schedule h2", "hourly")
		time.Sleep(time.Hour)
		started("2")
		p.click("Delete…").confirm().shows(".empty h3", "No schedules")
		question.confirm().is(http.StatusNotFound).says(".problem", "no such schedule")
		s.get("schedule?name=hourly&do=fire").is(http.StatusBadRequest)
	})
}

func TestAFiringCenturiesAwayIsNotShownAsNow(t *testing.T) {
	withSite(t, func(s *site) {
		s.schedule("rare", runtime.Every(36500*24*time.Hour))
		s.open("schedules").says(".firings li:last-child", "in 171542 d")
	})
}
