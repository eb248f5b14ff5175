package kubeconn

import (
	"cmp"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/transport"

	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/internal/x/secret"
	"writ.example/writ/internal/x/sendonce"
	"writ.example/writ/internal/x/weburl"
)

// defaultServiceAccountDir is where Kubernetes mounts a pod's token and the cluster's certificate.
const defaultServiceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount"

// connect returns the cluster that config names. It never falls back on $KUBECONFIG or
// ~/.kube/config, which tend to hold an administrator's credentials for some other cluster.
func connect(config Config) (*cluster, error) {
	switch {
	case config.InCluster == (config.Kubeconfig != ""):
		return nil, invalid.Errorf("", "needs either kubeconfig: FILE or in_cluster: true")
	case config.InCluster && config.Context != "":
		return nil, invalid.Errorf("context", "goes only with kubeconfig")
	case config.InCluster && config.AllowExecPlugin:
		return nil, invalid.Errorf("allow_exec_plugin", "goes only with kubeconfig")
	case !config.InCluster && config.ServiceAccountDir != "":
		return nil, invalid.Errorf("service_account_dir", "goes only with in_cluster")
	}
	setting, load := "kubeconfig", fromKubeconfig
	if config.InCluster {
		setting, load = "in_cluster", fromPod
	}
	access, err := load(config)
	if err != nil {
		return nil, invalid.Under(err, setting)
	}
	server, err := weburl.Base(access.Host, false)
	if err != nil || server.Scheme != "https" {
		return nil, invalid.Errorf(setting, "the server must be a URL that starts with https://, with no user or query")
	}
	sender, err := newTransport(access)
	if err != nil {
		return nil, invalid.Under(err, setting)
	}
	return &cluster{server: server.String(), transport: sender}, nil
}

func fromPod(config Config) (*rest.Config, error) {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		return nil, errors.New("this is not a pod: KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not set")
	}
	dir := cmp.Or(config.ServiceAccountDir, defaultServiceAccountDir)
	return &rest.Config{
		Host:            "https://" + net.JoinHostPort(host, port),
		BearerTokenFile: filepath.Join(dir, "token"),
		TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(dir, "ca.crt")},
	}, nil
}

func fromKubeconfig(config Config) (*rest.Config, error) {
	file, err := clientcmd.LoadFromFile(config.Kubeconfig)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return nil, err
	}
	if err != nil {
		// The parser's error may quote a token.
		return nil, errors.New("is not a valid kubeconfig; `kubectl config view --kubeconfig FILE` says why")
	}
	context := cmp.Or(config.Context, file.CurrentContext)
	if file.Contexts[context] == nil {
		return nil, invalid.Errorf("", "has no context %q; set context to one that it has", context)
	}
	if err := clientcmd.ResolveLocalPaths(file); err != nil {
		return nil, err
	}
	access, err := clientcmd.NewNonInteractiveClientConfig(*file, context, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	switch {
	case err != nil:
		var quoted secret.Set
		for _, entry := range file.Clusters {
			quoted.Add("credential", entry.ProxyURL)
		}
		return nil, quoted.ScrubError(err)
	case access.Insecure:
		return nil, errors.New("has insecure-skip-tls-verify, which would hand the credentials to anyone; give certificate-authority instead")
	case access.AuthProvider != nil:
		return nil, errors.New("has an auth-provider, which is not supported; use a token, a tokenFile or a client certificate")
	case access.ExecProvider != nil && !config.AllowExecPlugin:
		return nil, invalid.Errorf("", "would run %s with the gateway's whole environment; use a token, a tokenFile or a client certificate, or set allow_exec_plugin: true", access.ExecProvider.Command)
	case access.ExecProvider != nil:
		access.ExecProvider.StdinUnavailable = true
	}
	return access, nil
}

// newTransport puts client-go's certificates and tokens on a transport that never resends.
// client-go's own speaks HTTP/2, and its REST client retries and follows redirects.
func newTransport(access *rest.Config) (http.RoundTripper, error) {
	access.UserAgent = fieldManager
	settings, err := access.TransportConfig()
	if err != nil {
		return nil, err
	}
	once := sendonce.NewTransport()
	if once.TLSClientConfig, err = transport.TLSConfigFor(settings); err != nil {
		return nil, err
	}
	if settings.Proxy != nil {
		once.Proxy = settings.Proxy
	}
	return transport.HTTPWrappersForConfig(settings, once)
}
