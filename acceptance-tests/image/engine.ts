import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { cp, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { cachedInstall, condaEnv, runTool } from "../interop/tools.ts";

/** What the image checks need of a container engine. */
export interface Engine {
  /** The program that inspects and removes images. */
  cli: string;
  /** An image with Node 24 on Debian. */
  baseImage(): Promise<string>;
  build(args: string[]): Promise<unknown>;
  /** Runs a shell script as the image's user, on the host's network, with `folder` mounted at /data. */
  shell(image: string, folder: string, script: string): Promise<string>;
}

const succeeds = (program: string, args: string[]) =>
  runTool(program, args).then(
    () => true,
    () => false,
  );

const docker: Engine = {
  cli: "docker",
  baseImage: async () => "node:24-slim",
  build: (args) => runTool("docker", ["build", ...args]),
  shell: (image, folder, script) =>
    runTool("docker", ["run", "--rm", "--network=host", `-v=${folder}:/data`, "--entrypoint=sh", image, "-c", script]),
};

// Podman's default limits may exceed those of a host that is itself a container.
const LIMITS = ["--ulimit=nofile=4096:4096", "--ulimit=nproc=4096:4096"];

/** Needs no daemon and no image registry: the base is made from Debian's packages and conda-forge's Node. */
const podman: Engine = {
  cli: "podman",

  async baseImage() {
    const node = dirname(await condaEnv("node", ["nodejs=24"]));
    const folder = await cachedInstall("base-image", ["bookworm", node], async (target) => {
      const root = join(target, "root");
      await runTool("debootstrap", ["--variant=minbase", "bookworm", root]);
      await cp(node, join(root, "opt", "node"), { recursive: true, verbatimSymlinks: true });
      await runTool("tar", ["-C", root, "--exclude=./var/cache/apt", "-cf", join(target, "root.tar"), "."]);
      await rm(root, { recursive: true });
    });
    const image = `localhost/highwater-node-base:${basename(folder)}`;
    if (!(await succeeds("podman", ["image", "exists", image]))) {
      const changes = [
        "--change=ENV PATH=/opt/node/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        // This Node would look for the file where it was first installed.
        "--change=ENV OPENSSL_CONF=/opt/node/ssl/openssl.cnf",
      ];
      await runTool("podman", ["import", ...changes, join(folder, "root.tar"), image]);
    }
    return image;
  },

  async build(args) {
    // npm in the build must trust whatever npm on the host does.
    const cafile = (await runTool("npm", ["config", "get", "cafile"])).trim();
    const trust = existsSync(cafile) ? [`-v=${cafile}:/run/ca.pem:ro`, "--env=NODE_EXTRA_CA_CERTS=/run/ca.pem"] : [];
    const flags = ["--pull=never", "--layers=false", "--isolation=chroot", "--network=host"];
    return runTool("podman", ["build", ...flags, ...LIMITS, ...trust, ...args]);
  },

  async shell(image, folder, script) {
    const container = `highwater-test-${randomUUID()}`;
    await runTool("buildah", ["from", "--pull-never", "--name", container, ...LIMITS, image]);
    try {
      const flags = ["--isolation=chroot", `-v=${folder}:/data`];
      return await runTool("buildah", ["run", ...flags, container, "--", "sh", "-c", script]);
    } finally {
      await runTool("buildah", ["rm", container]);
    }
  },
};

export async function findEngine(): Promise<Engine> {
  if (await succeeds("docker", ["info"])) return docker;
  const tools = await Promise.all(["podman", "buildah", "debootstrap"].map((tool) => succeeds(tool, ["--version"])));
  if (process.getuid?.() === 0 && !tools.includes(false)) return podman;
  throw new Error("Cannot run: the image checks need a Docker engine, or root with podman, buildah and debootstrap.");
}
