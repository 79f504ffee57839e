package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const kubeconfigFormat = `apiVersion: v1
kind: Config
current-context: bench
clusters: [{name: bench, cluster: {server: %q, certificate-authority: certs/apiserver.crt}}]
users: [{name: bench, user: {token: %q}}]
contexts: [{name: bench, context: {cluster: bench, user: bench}}]
`

// kube is etcd, an API server and the DaemonSet controller, on loopback.
type kube struct {
	stage      *stage
	programs   kubePrograms
	url, token string
	client     *http.Client
	controller pid
}

func (k *kube) path(name string) string { return filepath.Join(k.stage.dir, name) }

// startKube starts all but the controller.
func startKube(ctx context.Context, s *stage, programs kubePrograms) (*kube, error) {
	addresses, err := freeAddresses(3)
	if err != nil {
		return nil, err
	}
	clients, peers := "http://"+addresses[0].String(), "http://"+addresses[1].String()
	k := &kube{stage: s, programs: programs, url: "https://" + addresses[2].String(), token: rand.Text()}
	if err := k.writeCredentials(); err != nil {
		return nil, err
	}
	_, err = s.start(programs.etcd, "--name=bench", "--data-dir="+k.path("etcd"),
		"--listen-client-urls="+clients, "--advertise-client-urls="+clients,
		"--listen-peer-urls="+peers, "--initial-advertise-peer-urls="+peers, "--initial-cluster=bench="+peers)
	if err != nil {
		return nil, err
	}
	_, err = s.start(programs.apiserver(), "--etcd-servers="+clients,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+strconv.Itoa(addresses[2].Port),
		"--endpoint-reconciler-type=none", "--cert-dir="+k.path("certs"),
		"--token-auth-file="+k.path("tokens.csv"), "--authorization-mode=AlwaysAllow",
		"--service-account-key-file="+k.path("sa.key"), "--service-account-signing-key-file="+k.path("sa.key"),
		"--service-account-issuer="+k.url, "--service-cluster-ip-range=10.0.0.0/24",
		// These two wait on controllers that do not run here.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition")
	if err != nil {
		return nil, err
	}
	if err := until(ctx, "the API server's certificate", func(context.Context) error { return k.trust() }); err != nil {
		return nil, err
	}
	return k, until(ctx, "the API server", func(ctx context.Context) error {
		return errors.Join(k.call(ctx, http.MethodGet, "/readyz", nil), k.call(ctx, http.MethodGet, "/api/v1/namespaces/default", nil))
	})
}

func (k *kube) writeCredentials() error {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(k.path("sa.key"), pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}), 0o600),
		// This group is exempt from the API server's own throttling.
		os.WriteFile(k.path("tokens.csv"), []byte(k.token+",bench,bench,system:masters\n"), 0o600),
		os.WriteFile(k.path("kubeconfig"), fmt.Appendf(nil, kubeconfigFormat, k.url, k.token), 0o600),
	)
}

// trust makes a client for the certificate that the API server writes as it starts.
func (k *kube) trust() error {
	// The key is written second, so the certificate is then whole.
	if _, err := os.Stat(k.path("certs/apiserver.key")); err != nil {
		return err
	}
	certificate, err := os.ReadFile(k.path("certs/apiserver.crt"))
	roots := x509.NewCertPool()
	if err != nil || !roots.AppendCertsFromPEM(certificate) {
		return errors.Join(errors.New("apiserver.crt cannot be used"), err)
	}
	k.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableCompression: true, MaxIdleConnsPerHost: kubeWriters}}
	return nil
}

func (k *kube) startController(ctx context.Context) (err error) {
	program := k.programs.controller()
	k.controller, err = k.stage.start(program, "--kubeconfig="+k.path("kubeconfig"), "--controllers=daemonset", "--leader-elect=false",
		"--bind-address=127.0.0.1", "--secure-port=0", "--flex-volume-plugin-dir="+k.path("flex"), "--v=1",
		"--kube-api-qps=100000", "--kube-api-burst=100000")
	if err != nil {
		return err
	}
	err = until(ctx, "the DaemonSet controller", func(context.Context) error {
		log, err := os.ReadFile(k.stage.logPath(program))
		if err == nil && !strings.Contains(string(log), "Caches are synced") {
			return errors.New("its caches are not synced")
		}
		return err
	})
	if err != nil {
		return err
	}
	return k.controller.awaitQuiet(ctx)
}

// open sends a request, and asks for no more than metadata in reply to a watch.
func (k *kube) open(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, k.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+k.token)
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	if request.URL.Query().Has("watch") {
		request.Header.Set("Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1")
	}
	response, err := k.client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		return nil, refusal(response)
	}
	return response.Body, nil
}

func (k *kube) call(ctx context.Context, method, path string, body []byte) error {
	reply, err := k.open(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer reply.Close()
	_, err = io.Copy(io.Discard, reply)
	return err
}
