package workload

import "testing"

func TestJournalTakesEachStepOnceAndInTurn(t *testing.T) {
	for name, c := range map[string]struct {
		stages []int
		right  bool
	}{
		"in turn":     {[]int{0, 1}, true},
		"repeated":    {[]int{0, 0}, false},
		"reversed":    {[]int{1, 0}, false},
		"one missing": {[]int{0}, false},
		"one more":    {[]int{0, 1, 2}, false},
	} {
		var j Journal
		for _, stage := range c.stages {
			j.Do(Task{Job: "job", Stage: stage})
		}
		if err := j.Verify(2); (err == nil) != c.right {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestFanMustJoinEveryChildsOwnResult(t *testing.T) {
	var j Journal
	fan := NewTask()
	fan.Children = 2
	first, second := j.Do(fan.Child(0)), j.Do(fan.Child(1))
	for name, c := range map[string]struct {
		results []Task
		right   bool
	}{
		"both":        {[]Task{first, second}, true},
		"one twice":   {[]Task{first, first}, false},
		"one missing": {[]Task{first}, false},
		"one not run": {[]Task{first, fan.Child(1)}, false},
	} {
		out, err := fan.Join(c.results)
		if err == nil {
			err = fan.CheckResult(Fan, out)
		}
		if (err == nil) != c.right {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestListenerMustHearEveryEventInTurn(t *testing.T) {
	in := NewTask()
	in.Events = 2
	if _, err := in.Hear(1); err == nil {
		t.Error("the second event was taken before the first")
	}
	out := in
	out.Stage = 2
	for number := range in.Events {
		if in.CheckResult(Listen, out) == nil {
			t.Errorf("a result after %d events was accepted", number)
		}
		out, _ = out.Hear(number)
	}
	if err := in.CheckResult(Listen, out); err != nil {
		t.Error(err)
	}
}
