package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
)

const nginxConfig = `
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events { worker_connections 19000; }
http {
	access_log off;
	keepalive_requests 1000000000;
	client_max_body_size 0;
	client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
	server {
		listen %s backlog=16384;
		listen %s ssl backlog=16384;
		ssl_protocols TLSv1.3;
		ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256;
		ssl_certificate %[3]s/broker.pem;
		ssl_certificate_key %[3]s/broker.key;
		location / { return 204; }
		location = /reply { return 200 '{"accepted":true}'; }
		location = /status { stub_status; }
	}
}`

var authorityFile = filepath.Join(brokerFolder, "ca.pem")

// nginx is the receiver wherever the answer does not matter.
type nginx struct {
	cmd            *exec.Cmd
	url, secureURL string
	authority      string // PEM
	asked          float64
}

func startNginx(ctx context.Context, folder string) (*nginx, error) {
	plain, secure, config := freeAddress(), freeAddress(), filepath.Join(folder, "nginx.conf")
	authority, err := os.ReadFile(authorityFile)
	if err := cmp.Or(err, os.WriteFile(config, fmt.Appendf(nil, nginxConfig, plain, secure, brokerFolder), 0o600)); err != nil {
		return nil, err
	}
	n := &nginx{
		cmd: exec.CommandContext(ctx, "prlimit", "--nofile=20000", "nginx", "-p", folder, "-c", config, "-e", "stderr"),
		url: "http://" + plain + "/", secureURL: "https://" + secure + "/", authority: string(authority),
	}
	n.cmd.Stderr = os.Stderr
	if err := n.cmd.Start(); err != nil {
		return nil, err
	}
	return n, awaitListening(ctx, plain)
}

func (n *nginx) stop() {
	_ = n.cmd.Process.Kill()
	_ = n.cmd.Wait()
}

// requests counts what nginx has answered, less these questions.
func (n *nginx) requests(context.Context, *process, string) (sample, error) {
	resp, err := http.Get(n.url + "status")
	if err != nil {
		return sample{}, err
	}
	defer resp.Body.Close()
	n.asked++
	var active, accepted, handled, requests float64
	_, err = fmt.Fscanf(resp.Body, "Active connections: %g \nserver accepts handled requests\n %g %g %g", &active, &accepted, &handled, &requests)
	return sampleNow(requests - n.asked), err
}
