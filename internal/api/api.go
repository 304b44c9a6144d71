// Package api is the service's REST API.
package api

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/pushka/pushka"
	"github.com/pushka/pushka/internal/console"
	"github.com/pushka/pushka/internal/service"
	"github.com/pushka/pushka/internal/store"
	"github.com/pushka/pushka/internal/subscription"
	"github.com/pushka/pushka/source"
)

// Config is the API's settings.
type Config struct {
	Service *service.Service
	Store   store.Store // where its subscriptions are kept
	Access  Access
	// Others answers the paths outside /v1 and the health checks, behind the same guard.
	Others http.Handler
}

type api struct{ Config }

// New returns the handler of every route.
func New(cfg Config) http.Handler {
	a := api{cfg}
	const one = "/v1/subscriptions/{name}"
	guarded := http.NewServeMux()
	for path, methods := range map[string]methods{
		"/v1/subscriptions":   {"GET": a.list},
		one:                   {"GET": a.get, "PUT": a.put, "DELETE": a.delete},
		one + "/status":       {"GET": a.status},
		one + "/pause":        {"POST": a.setPaused(true)},
		one + "/resume":       {"POST": a.setPaused(false)},
		one + "/seek":         {"POST": a.seek},
		one + "/retry":        {"POST": a.retry},
		one + "/skip":         {"POST": a.skip},
		one + "/dead":         {"GET": a.dead},
		one + "/dead/redrive": {"POST": a.redrive},
		one + "/dead/{id...}": {"GET": a.deadLetter},
		"/v1/status":          {"GET": a.statuses},
		"/v1/":                nil,
	} {
		guarded.Handle(path, methods)
	}
	guarded.Handle("/", console.Before(cfg.Others))

	mux := http.NewServeMux()
	mux.Handle("/healthz", methods{"GET": a.live})
	mux.Handle("/readyz", methods{"GET": a.ready})
	mux.Handle("/", cfg.Access.guard(guarded))
	return mux
}

type health struct {
	Status string `json:"status"`
}

func (api) live(*http.Request) (int, any, error) { return http.StatusOK, health{"ok"}, nil }

func (a api) ready(*http.Request) (int, any, error) {
	return http.StatusOK, health{"ok"}, a.Service.Ready()
}

// named is a subscription in a reply, which can be sent back as it is.
type named struct {
	Name string `json:"name,omitzero"`
	subscription.Spec
}

// trial is what a PUT would do.
type trial struct {
	Action       service.Action `json:"action"`
	Subscription named          `json:"subscription"`
}

func (a api) list(r *http.Request) (int, any, error) {
	var list struct {
		Subscriptions []named        `json:"subscriptions"`
		Damaged       []store.Damage `json:"damaged,omitempty"`
	}
	entries, damaged, err := a.Service.List(r.Context())
	list.Damaged = damaged
	for _, entry := range entries {
		list.Subscriptions = append(list.Subscriptions, named{entry.Name, entry.Spec.Redacted()})
	}
	return http.StatusOK, list, err
}

func (a api) get(r *http.Request) (int, any, error) {
	entry, err := a.Service.Get(r.Context(), r.PathValue("name"))
	return http.StatusOK, tagged{entry.Revision, named{entry.Name, entry.Spec.Redacted()}}, err
}

func (a api) put(r *http.Request) (int, any, error) {
	name := r.PathValue("name")
	var sent named
	conditions, err := conditionsOf(r)
	if err := cmp.Or(subscription.CheckName(name), err, readBody(r, &sent)); err != nil {
		return 0, nil, err
	}
	if sent.Name != "" && sent.Name != name {
		return 0, nil, source.Invalid("name", "differs from the name in the path; remove it")
	}
	out, err := a.Service.Put(r.Context(), a.Store, store.Entry{Name: name, Spec: sent.Spec}, conditions)
	if conditions.DryRun {
		return http.StatusOK, trial{out.Action, named{name, out.Spec.Redacted()}}, err
	}
	spec := out.Spec
	spec.URL, spec.Headers = sent.URL, sent.Headers // never a secret that the caller did not send
	if out.Action == service.Create {
		return http.StatusCreated, tagged{out.Revision, named{name, spec}}, err
	}
	return http.StatusOK, tagged{out.Revision, named{name, spec}}, err
}

func (a api) delete(r *http.Request) (int, any, error) {
	conditions, err := conditionsOf(r)
	if err != nil {
		return 0, nil, err
	}
	return http.StatusNoContent, nil, a.Service.Delete(r.Context(), r.PathValue("name"), conditions)
}

func (a api) statuses(r *http.Request) (int, any, error) {
	return http.StatusOK, map[string]any{"statuses": a.Service.Statuses(r.Context())}, nil
}

func (a api) deadLetter(r *http.Request) (int, any, error) {
	letter, err := a.Service.DeadLetter(r.Context(), r.PathValue("name"), r.PathValue("id"))
	return http.StatusOK, letter, err
}

func (a api) status(r *http.Request) (int, any, error) {
	status, err := a.Service.Status(r.Context(), r.PathValue("name"))
	return http.StatusOK, status, err
}

func (a api) setPaused(paused bool) route {
	return func(r *http.Request) (int, any, error) {
		if err := a.Service.SetPaused(r.Context(), r.PathValue("name"), paused); err != nil {
			return 0, nil, err
		}
		return a.status(r)
	}
}

func (a api) seek(r *http.Request) (int, any, error) {
	var req struct {
		To         subscription.Text `json:"to"` // so that an offset can be a number
		Topic      string            `json:"topic"`
		Partitions []int32           `json:"partitions"`
		DryRun     bool              `json:"dryRun"`
	}
	if err := readBody(r, &req); err != nil {
		return 0, nil, err
	}
	if req.Partitions != nil && len(req.Partitions) == 0 {
		return 0, nil, source.Invalid("partitions", "is empty; leave it out to move all")
	}
	moves, err := a.Service.Seek(r.Context(), r.PathValue("name"),
		pushka.Seek{To: pushka.Position(req.To), Topic: req.Topic, Partitions: req.Partitions, DryRun: req.DryRun})
	return http.StatusOK, map[string]any{"dryRun": req.DryRun, "moves": moves}, err
}

func (a api) retry(r *http.Request) (int, any, error) {
	due, err := a.Service.RetryNow(r.Context(), r.PathValue("name"))
	return http.StatusOK, map[string]int{"due": due}, err
}

func (a api) skip(r *http.Request) (int, any, error) {
	var req struct {
		Topic     string `json:"topic"`
		Partition *int32 `json:"partition"`
		Offset    *int64 `json:"offset"`
	}
	if err := readBody(r, &req); err != nil {
		return 0, nil, err
	}
	if req.Topic == "" || req.Partition == nil || req.Offset == nil {
		return 0, nil, source.Invalid("body", "needs the topic, partition and offset of one of the status's stuck records")
	}
	done, err := a.Service.Skip(r.Context(), r.PathValue("name"), pushka.Place{Topic: req.Topic, Partition: *req.Partition, Offset: *req.Offset})
	if !done {
		return http.StatusAccepted, map[string]bool{"skipped": false}, err
	}
	return http.StatusOK, map[string]bool{"skipped": true}, err
}

func (a api) dead(r *http.Request) (int, any, error) {
	const maxLimit = 1000
	limit, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("limit"), "100"))
	if err != nil || limit < 0 || limit > maxLimit {
		return 0, nil, source.Invalid("limit", "must be a whole number from 0 to %d", maxLimit)
	}
	letters, err := a.Service.DeadLetters(r.Context(), r.PathValue("name"), r.URL.Query().Get("cause"), limit)
	return http.StatusOK, letters, err
}

func (a api) redrive(r *http.Request) (int, any, error) {
	var req service.RedriveRequest
	if err := readBody(r, &req); err != nil {
		return 0, nil, err
	}
	status, err := a.Service.Redrive(r.Context(), r.PathValue("name"), req)
	return http.StatusAccepted, status, err
}
