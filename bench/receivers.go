package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

const nginxConfig = `
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events { worker_connections 4096; }
http {
	access_log off;
	keepalive_requests 1000000000;
	client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
	server {
		listen %s backlog=4096;
		location / { return 204; }
		location = /reply { return 200 '{"accepted":true}'; }
		location = /status { stub_status; }
	}
}`

type nginx struct {
	cmd            *exec.Cmd
	url, wrkScript string
}

func (h *harness) startNginx(ctx context.Context) (*nginx, error) {
	address, config := freeAddress(), filepath.Join(h.work, "nginx.conf")
	n := &nginx{
		cmd: exec.CommandContext(ctx, "nginx", "-p", h.work, "-c", config, "-e", "stderr"),
		url: "http://" + address + "/", wrkScript: filepath.Join(h.work, "post.lua"),
	}
	n.cmd.Stderr = os.Stderr
	if err := os.WriteFile(config, fmt.Appendf(nil, nginxConfig, address), 0o600); err != nil {
		return nil, err
	}
	if err := os.WriteFile(n.wrkScript, fmt.Appendf(nil, "wrk.method = 'POST'\nwrk.body = '%s'\n", orderJSON(0)), 0o600); err != nil {
		return nil, err
	}
	return n, n.cmd.Start()
}

func (n *nginx) stop() {
	_ = n.cmd.Process.Kill()
	_ = n.cmd.Wait()
}

// requests is how many nginx has answered.
func (n *nginx) requests() (sample, error) {
	resp, err := http.Get(n.url + "status")
	if err != nil {
		return sample{}, err
	}
	defer resp.Body.Close()
	var active, accepted, handled, requests float64
	_, err = fmt.Fscanf(resp.Body, "Active connections: %g \nserver accepts handled requests\n %g %g %g", &active, &accepted, &handled, &requests)
	return sampleNow(requests), err
}

// slowReceiver adds up the time for which it holds requests.
type slowReceiver struct {
	*httptest.Server
	mu             sync.Mutex
	served, active int
	busy           sample
}

func startSlowReceiver() *slowReceiver {
	r := &slowReceiver{}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if served, _ := r.account(+1); served%100 == 0 {
			time.Sleep(2 * time.Second)
		} else {
			time.Sleep(100 * time.Millisecond)
		}
		r.account(-1)
		w.WriteHeader(http.StatusNoContent)
	}))
	return r
}

func (r *slowReceiver) account(change int) (served int, busy sample) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := sampleNow(0).seconds
	r.busy = sample{r.busy.count + float64(r.active)*(now-r.busy.seconds), now}
	r.active += change
	r.served += max(change, 0)
	return r.served, r.busy
}

func (r *slowReceiver) busySeconds() (sample, error) {
	_, busy := r.account(0)
	return busy, nil
}

func freeAddress() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err) // no benchmark can run without loopback
	}
	defer listener.Close()
	return listener.Addr().String()
}

// put waits for the service to listen, and subscribes.
func put(ctx context.Context, url, body string) error {
	for tries := 1; ; tries++ {
		req, err := http.NewRequestWithContext(ctx, http.MethodPut, url, strings.NewReader(body))
		if err != nil {
			return err
		}
		resp, err := http.DefaultClient.Do(req)
		if err != nil && tries < 100 {
			time.Sleep(50 * time.Millisecond)
			continue
		} else if err != nil {
			return err
		}
		defer resp.Body.Close()
		if reply, _ := io.ReadAll(resp.Body); resp.StatusCode >= http.StatusMultipleChoices {
			return fmt.Errorf("subscribing: %s", reply)
		}
		return nil
	}
}
