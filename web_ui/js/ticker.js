// A worker. A hidden tab's own timers fire only once a minute, too seldom to call a person back or catch the result.

setInterval(() => postMessage(null), 2000);
