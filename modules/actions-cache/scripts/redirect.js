// Node.js loads this before each JavaScript action. It points the action at the cluster's cache, if that would work.
// The agent sets ACTIONS_RESULTS_URL anew for each action, so this is the first moment at which it can be changed.
"use strict";

const { env } = process;
const PATIENCE_MS = 5000;

// Prints nothing if the service admits the job, and else the reason.
function askService() {
  const url = new URL("osdc/admission", env.OSDC_ACTIONS_CACHE_URL);
  url.searchParams.set("results_url", env.ACTIONS_RESULTS_URL);
  const options = { agent: false, headers: { Authorization: `Bearer ${env.ACTIONS_RUNTIME_TOKEN}` } };
  const request = require("http").get(url, options, async (response) => {
    let body = "";
    for await (const chunk of response) body += chunk;
    const answer = JSON.parse(body);
    if (answer.ok !== true) console.log(answer.message || `it answered with status ${response.statusCode}`);
  });
  request.on("error", (error) => console.log(`it cannot be reached (${error.code})`));
}

// The action starts as soon as this file ends, so the question is asked by a process that can be waited for.
function whyNot() {
  const options = { env: { ...env, NODE_OPTIONS: "" }, encoding: "utf8", timeout: PATIENCE_MS };
  const asked = require("child_process").spawnSync(process.execPath, [__filename], options);
  return asked.status === 0 ? asked.stdout.trim() : "it did not answer";
}

function redirect() {
  const fs = require("fs");
  // A job that has gone to GitHub's cache stays there, so that it waits and is told only once.
  const declined = `${env.RUNNER_TEMP}/osdc-actions-cache-declined`;
  if (fs.existsSync(declined)) return;
  const reason = whyNot();
  if (!reason) {
    env.ACTIONS_RESULTS_URL = env.OSDC_ACTIONS_CACHE_URL;
    // The agent does not give this to a Docker action, whose client would then speak an older protocol to GitHub.
    env.ACTIONS_CACHE_SERVICE_V2 ||= "true";
    return;
  }
  console.log(`::warning::This job uses GitHub's cache, and not the cluster's: ${reason}.`);
  try {
    fs.writeFileSync(declined, "");
  } catch {
    // The next action then asks again, which is no reason to fail this one.
  }
}

const mayUseTheCache =
  env.GITHUB_SERVER_URL === "https://github.com" &&
  env.ACTIONS_RUNTIME_TOKEN &&
  env.ACTIONS_RESULTS_URL &&
  // The service would only pass their calls on, and a job's results should not depend on a cache.
  !["actions/upload-artifact", "actions/download-artifact"].includes(env.GITHUB_ACTION_REPOSITORY);

if (require.main === module) askService();
// A process that an action starts has the address already.
else if (mayUseTheCache && env.ACTIONS_RESULTS_URL !== env.OSDC_ACTIONS_CACHE_URL) redirect();
