package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/pushka/pushka/internal/broker"
	"github.com/pushka/pushka/internal/policy"
	"github.com/pushka/pushka/internal/qoh"
	"github.com/pushka/pushka/internal/spring"
	"github.com/pushka/pushka/internal/store"
	"github.com/pushka/pushka/internal/subscription"
	"github.com/pushka/pushka/source"
)

const (
	defaultListen = "127.0.0.1:8080"
	defaultData   = "pushka-data"
	defaultBroker = "default"
	defaultBudget = 1 << 30
)

// serveFlags are serve's settings as they were given.
type serveFlags struct {
	broker           brokerFlags
	cluster          clusterFlags
	config           string
	profiles         []string
	listen           string
	data             string
	tokenFile        string
	noAuth           bool
	tlsCert, tlsKey  string
	limits           policyFlags
	allowedHosts     []string
	maxBufferedBytes int
	level            logLevel
	format           logFormat
	lines            map[string]string // by flag, where the file set it
}

func (f *serveFlags) register(flags *pflag.FlagSet) {
	f.broker.register(flags)
	flags.StringVar(&f.config, "config", "", "a YAML `file` with these settings, or Queue-Over-Http's application.yml")
	flags.StringSliceVar(&f.profiles, "profile", nil, "the active Spring profiles of that file")
	flags.StringVar(&f.listen, "listen", "", "the API's `host:port` (default "+defaultListen+")")
	flags.StringVar(&f.data, "data", "", "the `folder` that keeps the subscriptions (default "+defaultData+")")
	f.cluster.register(flags)
	flags.StringVar(&f.tokenFile, "token-file", "", "a `file` with the bearer token that callers must send; or set PUSHKA_TOKEN")
	flags.BoolVar(&f.noAuth, "no-auth", false, "allow listening beyond loopback without a token")
	flags.StringSliceVar(&f.allowedHosts, "allow-host", nil, "a host `name` to answer to on loopback without a token, as behind a proxy")
	flags.StringVar(&f.tlsCert, "tls-cert", "", "a PEM `file` with the API's certificate chain, to serve HTTPS")
	flags.StringVar(&f.tlsKey, "tls-key", "", "a PEM `file` with that certificate's key")
	f.limits.register(flags)
	flags.IntVar(&f.maxBufferedBytes, "max-buffered-bytes", defaultBudget, "memory for the records of all subscriptions together")
	flags.Var(&f.level, "log-level", "debug, info, warn, error or off")
	flags.Var(&f.format, "log-format", "text (the default) or json")
}

// serveConfig is what they come to.
type serveConfig struct {
	serveFlags
	brokers     []subscription.Broker
	secrets     serveSecrets
	policy      policy.Policy
	wantsSpans  bool
	persistDir  string // of Queue-Over-Http's subscriptions; empty stores none
	contextPath string
	ignoredKeys []string
}

// origin names a setting for an error: by its line if the file set it, else by its flag.
func (f *serveFlags) origin(flag string) string { return cmp.Or(f.lines[flag], "--"+flag) }

// resolve lets flags win over the file.
func (f *serveFlags) resolve(flags *pflag.FlagSet, p Process) (cfg serveConfig, err error) {
	file := new(spring.Properties)
	if f.config != "" {
		if file, err = spring.Load(f.config, f.profiles, p.Environ); err != nil {
			return cfg, fmt.Errorf("--config: %w", err)
		}
	}
	original, err := qoh.ReadConfig(file)
	if err != nil {
		return cfg, err
	}
	if err := f.setFrom(file, flags); err != nil {
		return cfg, err
	}
	if level := original.LogLevel; level.Value != "" && !flags.Changed("log-level") {
		if err := f.level.Set(level.Value); err != nil {
			return cfg, level.Errorf("%v", err)
		}
	}
	if f.listen == "" && original.Listen.Value != "" {
		f.listen, f.lines["listen"] = original.Listen.Value, original.Listen.Place()
	}
	cfg = serveConfig{serveFlags: *f, contextPath: original.ContextPath}
	cfg.listen = cmp.Or(f.listen, defaultListen)
	cfg.data, cfg.persistDir = folders(f.data, original)
	properties, err := file.Map("kafka")
	if err != nil {
		return cfg, err
	}
	for _, unused := range file.Unused() {
		if !original.IsForeign(unused) {
			return cfg, unused.Errorf("unknown setting; check its spelling, its indentation and the space after each colon against docs/service.md")
		}
		cfg.ignoredKeys = append(cfg.ignoredKeys, unused.Key)
	}
	if cfg.brokers, err = f.brokers(original.Brokers, properties, file); err != nil {
		return cfg, err
	}
	if cfg.maxBufferedBytes < 1<<20 {
		return cfg, fmt.Errorf("%s: must be at least 1048576", f.origin("max-buffered-bytes"))
	}
	if cfg.policy, err = f.limits.resolve(flags, f.origin); err != nil {
		return cfg, err
	}
	if cfg.wantsSpans, err = p.wantsSpans(); err != nil {
		return cfg, err
	}
	cfg.secrets, err = f.readSecrets(p)
	return cfg, err
}

// setFrom gives each flag that is not set the value of the key of its name.
func (f *serveFlags) setFrom(file *spring.Properties, flags *pflag.FlagSet) (err error) {
	f.lines = map[string]string{}
	flags.VisitAll(func(flag *pflag.Flag) {
		if err != nil || slices.Contains([]string{"config", "profile", "kafka-property", "help"}, flag.Name) {
			return
		}
		var property spring.Property
		var values []string
		if _, isList := flag.Value.(pflag.SliceValue); isList {
			property, _ = file.First(flag.Name)
			values, err = file.List(flag.Name)
		} else if property, _, err = file.Get(flag.Name); property.Value != "" {
			values = []string{property.Value}
		}
		if flag.Changed {
			return
		}
		for _, value := range values {
			property.Value, f.lines[flag.Name] = value, property.Place()
			err = cmp.Or(err, setFlag(flag, property))
		}
	})
	return err
}

func setFlag(flag *pflag.Flag, property spring.Property) error {
	value := property.Value
	switch flag.Value.Type() {
	case "bool":
		on, err := property.Bool()
		if err != nil {
			return err
		}
		value = strconv.FormatBool(on)
	case "int":
		number, err := strconv.Atoi(value)
		if err != nil {
			return property.Errorf("must be a whole number, with no unit")
		}
		value = strconv.Itoa(number) // a flag takes a leading 0 for octal
	}
	if err := flag.Value.Set(value); err != nil {
		return property.Errorf("%v", err)
	}
	flag.Changed = true
	return nil
}

// folders keeps everything within the original's folder if there is one, since
// that is the place that its users have made last.
func folders(data string, original qoh.Config) (_, persist string) {
	switch {
	case original.PersistDir != "":
		return cmp.Or(data, filepath.Join(original.PersistDir, store.ScratchDir)), original.PersistDir
	case data == "" && len(original.Brokers) > 0: // the original then stores nothing
		return defaultData, ""
	}
	data = cmp.Or(data, defaultData)
	return data, filepath.Join(data, "queue-over-http")
}

func (f *serveFlags) brokers(listed []subscription.Broker, properties map[string]string, file *spring.Properties) (_ []subscription.Broker, err error) {
	keys := []string{"kafka"}
	if len(listed) == 0 {
		listed = []subscription.Broker{{Name: defaultBroker, Properties: properties}}
	} else if first, both := file.First("kafka"); both {
		return nil, first.Errorf("app.brokers is set too; move this into that broker's config")
	} else {
		keys = nil
		for i := range listed {
			keys = append(keys, fmt.Sprintf("app.brokers[%d].config", i))
		}
	}
	if len(listed) > 1 && f.broker.given() {
		return nil, errors.New("--brokers and --kafka-* cannot tell which of app.brokers they are for; change the file instead")
	}
	if listed[0], err = f.broker.over(listed[0]); err != nil {
		return nil, err
	}
	listed = append(byKind(listed[0]), listed[1:]...)
	for i, broker := range listed {
		_, err := broker.Open()
		i = min(i, len(keys)-1)
		if invalid, ok := errors.AsType[*source.FieldError](err); ok {
			if property, ok := file.First(keys[i] + strings.TrimPrefix(invalid.Field, "kafka")); ok {
				return nil, property.Errorf("%s", invalid.Problem)
			}
			if invalid.Field == "brokers" && f.config != "" && len(broker.Addresses) == 0 {
				return nil, fmt.Errorf("%s has no %s.bootstrap.servers for the profiles %v; add that, or give --brokers", f.config, keys[i], file.Profiles)
			}
			if property, ok := file.First(keys[i] + ".url"); ok && len(f.broker.addresses) == 0 {
				return nil, property.Errorf("%s", invalid.Problem)
			}
			if invalid.Field == "brokers" {
				return nil, fmt.Errorf("%s: %s", f.origin("brokers"), invalid.Problem)
			}
		}
		if err != nil {
			return nil, asFlagError(err)
		}
	}
	return listed, nil
}

// byKind makes a broker of each kind among one's addresses. The first keeps its name
// and properties, and the others are named after their kinds.
func byKind(given subscription.Broker) []subscription.Broker {
	brokers := []subscription.Broker{{Name: given.Name, Properties: given.Properties}}
	for _, address := range given.Addresses {
		kind := broker.KindOf([]string{address})
		i := slices.IndexFunc(brokers, func(b subscription.Broker) bool { return b.Addresses == nil || broker.KindOf(b.Addresses) == kind })
		if i < 0 {
			i, brokers = len(brokers), append(brokers, subscription.Broker{Name: kind})
		}
		brokers[i].Addresses = append(brokers[i].Addresses, address)
	}
	return brokers
}
