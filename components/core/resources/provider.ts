import { homedir, userInfo } from "node:os";
import { Provider } from "@pulumi/kubernetes/provider";
import * as pulumi from "@pulumi/pulumi";
import { expandHome, isKubeconfigText } from "../../../cluster/api/kubeconfig";
import { type ApiAccess, withSource } from "./step";
import { unknownOutput } from "./engine";

function isAccountHome(folder: string): boolean {
  try {
    return userInfo().homedir === folder;
  } catch {
    // A container's user may have no account.
    return false;
  }
}

/** The provider must read the file that the checks read, and state should hold no path of one machine. */
function kubeconfigInput(kubeconfig: string | undefined): pulumi.Input<string> {
  // Empty means the usual search. Left unset, the SDK would copy $KUBECONFIG into state.
  if (kubeconfig === undefined) return "";
  if (isKubeconfigText(kubeconfig)) return pulumi.secret(kubeconfig);
  // The provider takes `~` from the account, whatever $HOME says.
  return isAccountHome(homedir()) ? kubeconfig : expandHome(kubeconfig);
}

export function declareProvider(name: string, connection: ApiAccess, parent: pulumi.Resource): Provider {
  const { access, clusterUid } = connection;
  const args = {
    kubeconfig: withSource<string>(connection, kubeconfigInput(access.kubeconfig)),
    context: access.context,
    // Without this, a new address or CA in the kubeconfig would replace every object.
    clusterIdentifier: clusterUid || unknownOutput(),
    enableConfigMapMutable: true,
  };
  return new Provider(name, args, { parent });
}
