import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.security.PrivilegedExceptionAction;
import java.util.Date;
import java.util.HexFormat;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import javax.security.auth.Subject;
import javax.security.auth.kerberos.KerberosTicket;
import javax.security.auth.login.LoginContext;
import javax.security.sasl.Sasl;
import javax.security.sasl.SaslClient;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.Watcher.Event.KeeperState;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.client.ZKClientConfig;

/** Java's side of e2e/sasl. It answers each line of its input with one line. */
public class SaslLogins {
    static Subject subject;
    static SaslClient exchange;

    public static void main(String[] args) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ", -1);
            try {
                System.out.println(switch (words[0]) {
                    case "read" -> read(words[1], words[2], words[3]);
                    case "kinit" -> kinit(words[1]);
                    case "begin" -> begin(words[1]);
                    case "answer" -> answer(words[1]);
                    case "overlook-expiry" -> overlookExpiry();
                    default -> throw new IllegalArgumentException(line);
                });
            } catch (Exception error) {
                error.printStackTrace();
                System.out.println("error " + error.toString().replace('\n', ' '));
            }
        }
    }

    /** Logs in as a JAAS section says, or not at all for "-", and reads a node. */
    static String read(String address, String section, String path) throws Exception {
        boolean anonymous = section.equals("-");
        var config = new ZKClientConfig();
        config.setProperty("zookeeper.sasl.client", String.valueOf(!anonymous));
        config.setProperty("zookeeper.sasl.clientconfig", section);
        config.setProperty("zookeeper.server.principal", "zookeeper/localhost");
        var settled = new CompletableFuture<KeeperState>();
        var client = new ZooKeeper(address, 40_000, event -> {
            if (anonymous || event.getState() != KeeperState.SyncConnected) {
                settled.complete(event.getState());
            }
        }, config);
        try {
            KeeperState state = settled.get(60, TimeUnit.SECONDS);
            if (state != KeeperState.SaslAuthenticated && state != KeeperState.SyncConnected) {
                return state == KeeperState.AuthFailed ? "refused" : state.name();
            }
            client.getData(path, false, null);
            return client.whoAmI().stream()
                .filter(identity -> !identity.getAuthScheme().equals("ip"))
                .map(identity -> identity.getAuthScheme() + ":" + identity.getUser())
                .sorted()
                .collect(Collectors.joining(" "));
        } catch (KeeperException error) {
            return error.code().name();
        } finally {
            client.close();
        }
    }

    static String kinit(String section) throws Exception {
        var login = new LoginContext(section);
        login.login();
        subject = login.getSubject();
        return "";
    }

    /** The first token of the JDK's GSSAPI client, for the caller to carry. */
    static String begin(String mutual) throws Exception {
        String[] mechanisms = {"GSSAPI"};
        var properties = Map.of(Sasl.SERVER_AUTH, mutual);
        exchange = Subject.doAs(subject, (PrivilegedExceptionAction<SaslClient>) () ->
            Sasl.createSaslClient(mechanisms, null, "zookeeper", "localhost", properties, null));
        return answer("");
    }

    static String answer(String challenge) throws Exception {
        byte[] token = Subject.doAs(subject, (PrivilegedExceptionAction<byte[]>) () ->
            exchange.evaluateChallenge(HexFormat.of().parseHex(challenge)));
        return token == null ? "" : HexFormat.of().formatHex(token);
    }

    /** The JDK never sends a ticket that it knows to have expired, so it is told a later end. */
    static String overlookExpiry() {
        var later = new Date(System.currentTimeMillis() + TimeUnit.HOURS.toMillis(1));
        for (KerberosTicket old : subject.getPrivateCredentials(KerberosTicket.class)) {
            subject.getPrivateCredentials().remove(old);
            subject.getPrivateCredentials().add(new KerberosTicket(
                old.getEncoded(), old.getClient(), old.getServer(), old.getSessionKey().getEncoded(),
                old.getSessionKeyType(), old.getFlags(), old.getAuthTime(), old.getStartTime(),
                later, old.getRenewTill(), old.getClientAddresses()));
        }
        return "";
    }
}
