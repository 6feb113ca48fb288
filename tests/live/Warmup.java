import java.nio.file.Files;
import java.nio.file.Path;
import javax.tools.ToolProvider;

/** Compiles a small program over and over, which keeps the JIT compilers busy for a long time. */
public class Warmup {
    public static void main(String[] arguments) throws Exception {
        Path source = Path.of(arguments[0], "Small.java");

        Files.writeString(source, "class Small { int f() { return java.util.List.of(1).size(); } }");
        for (int round = 0;; round++) {
            ToolProvider.getSystemJavaCompiler().run(null, null, null, source.toString());
            if (round == 0)
                System.out.println("ready");
            Thread.sleep(50);
        }
    }
}
