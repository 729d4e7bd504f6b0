import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import org.apache.zookeeper.*;
import org.apache.zookeeper.client.ZKClientConfig;
import org.apache.zookeeper.data.*;

/** Started by the script `tls`, with a file that has one case a line. */
public class TlsClients {
    static final int PATIENCE_SECONDS = 60;

    public static void main(String[] args) throws Exception {
        for (String line : Files.readAllLines(Path.of(args[0]))) {
            String[] fields = line.split("\t", -1);
            String name = fields[0], expected = fields[5], found;
            try {
                found = outcome(fields[1], fields[2], fields[3], fields[4]);
            } catch (Exception error) {
                found = error.toString();
            }
            System.out.println(
                    found.equals(expected)
                            ? "ok " + name
                            : "FAIL " + name + ": expected " + expected + ", and got " + found);
        }
        System.exit(0);
    }

    /** The client's x509 name, once an ACL has been seen to honour it. */
    static String outcome(String address, String keys, String trust, String password)
            throws Exception {
        ZKClientConfig config = new ZKClientConfig();
        config.setProperty("zookeeper.clientCnxnSocket", ClientCnxnSocketNetty.class.getName());
        config.setProperty("zookeeper.client.secure", "true");
        config.setProperty("zookeeper.ssl.keyStore.location", keys);
        config.setProperty("zookeeper.ssl.keyStore.password", password);
        config.setProperty("zookeeper.ssl.trustStore.location", trust);
        config.setProperty("zookeeper.ssl.trustStore.password", password);

        Watcher deaf = event -> {};
        try (ZooKeeper client = new ZooKeeper(address, PATIENCE_SECONDS * 1000, deaf, config)) {
            try {
                client.exists("/", false);
            } catch (KeeperException.ConnectionLossException refusal) {
                return "refused";
            }
            for (ClientInfo identity : client.whoAmI()) {
                if (identity.getAuthScheme().equals("x509")) {
                    String name = identity.getUser();
                    boolean isGuarded = mayRead(client, name) && !mayRead(client, "CN=another");
                    return isGuarded ? name : "an ACL that is not honoured";
                }
            }
            return "nameless";
        }
    }

    static boolean mayRead(ZooKeeper client, String reader) throws Exception {
        List<ACL> acl = Arrays.asList(new ACL(ZooDefs.Perms.READ, new Id("x509", reader)));
        String path = client.create("/guarded", null, acl, CreateMode.EPHEMERAL_SEQUENTIAL);
        try {
            client.getData(path, false, null);
            return true;
        } catch (KeeperException.NoAuthException refusal) {
            return false;
        }
    }
}
