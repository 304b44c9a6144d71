package service

import (
	"github.com/pushka/pushka/source"
)

// State sums a subscription up in a word.
type State string

// The states, from the one that hides all others.
const (
	Failed   State = "failed"   // its stored settings cannot be used
	Starting State = "starting" // its start position is not committed yet
	Paused   State = "paused"
	Degraded State = "degraded" // it has problems, or its receiver looks down
	Running  State = "running"
)

// Status is a subscription's status on this node.
type Status struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	source.Status
	Redrive *RedriveStatus `json:"redrive,omitzero"`
}

// Status returns a snapshot.
func (s *Service) Status(name string) (Status, error) {
	r, err := s.runner(name)
	if err != nil {
		return Status{}, err
	}
	status := Status{Name: name}
	if r.consumer != nil {
		status.Status = r.consumer.Status().Status
	}
	r.mu.Lock()
	state, problem, redriver := r.state, r.problem, r.redriver
	r.mu.Unlock()
	if problem != nil {
		status.Problems = append(status.Problems, problem.Error())
	}
	if n := len(state.Redrives); n > 0 {
		status.Redrive = redriveStatus(state.Redrives[n-1], redriver, &status.Status)
	}
	switch {
	case r.consumer == nil:
		status.State = Failed
	case !state.Started:
		status.State = Starting
	case state.Paused:
		status.State = Paused
	case len(status.Problems) > 0 || status.Probing || !status.HeldUntil.IsZero():
		status.State = Degraded
	default:
		status.State = Running
	}
	return status, nil
}
