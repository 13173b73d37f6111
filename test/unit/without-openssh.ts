// The unit tests run as on a machine without OpenSSH, so that nobody's ~/.ssh/config counts. test/tools/ has the rest.
import { OpenSsh } from "../../components/core/ssh/openssh";

OpenSsh.find = () => undefined;
