import java.net.InetSocketAddress;
import java.util.Map;
import org.apache.iceberg.Files;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.servlet.ServletContextHandler;
import org.eclipse.jetty.servlet.ServletHolder;

/**
 * Iceberg's own REST adapter over its JDBC catalog, on loopback and a local disk. The launcher that Iceberg ships listens
 * on every interface. The arguments are the port and a folder.
 */
public class RestServer {
  public static void main(String[] args) throws Exception {
    var catalog = new JdbcCatalog(properties -> new Disk(), null, true);
    // With one connection, SQLite never answers that it is busy.
    catalog.initialize("test", Map.of("uri", "jdbc:sqlite:" + args[1] + "/catalog.db?synchronous=OFF",
        "warehouse", args[1] + "/warehouse", "jdbc.schema-version", "V1", "clients", "1"));
    var context = new ServletContextHandler();
    context.addServlet(new ServletHolder(new RESTCatalogServlet(new RESTCatalogAdapter(catalog))), "/*");
    var server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])));
    server.setHandler(context);
    server.start();
    server.join();
  }

  /** Takes the place of Hadoop's file system, and of its jars. */
  static class Disk implements FileIO {
    @Override
    public InputFile newInputFile(String path) {
      return Files.localInput(path);
    }

    @Override
    public OutputFile newOutputFile(String path) {
      return Files.localOutput(path);
    }

    @Override
    public void deleteFile(String path) {
      new java.io.File(path).delete();
    }
  }
}
